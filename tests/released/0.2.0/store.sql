BEGIN TRANSACTION;
CREATE TABLE agents (
	name TEXT NOT NULL, 
	revoked DOUBLE, 
	PRIMARY KEY (name)
);
INSERT INTO "agents" VALUES('plant-1',NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0008');
CREATE TABLE api_keys (
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	secret_hash TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	services JSON NOT NULL, 
	rate DOUBLE, 
	created DOUBLE NOT NULL, 
	revoked DOUBLE, 
	PRIMARY KEY ("key")
);
INSERT INTO "api_keys" VALUES('tgk_aae60a4c21fe66fc','admin','edb8d01abd41d3ec14329adbe9ed171f54eec7f5d0878f4f4bb543e37697879b','admin','[]',NULL,1.79872334204304599762e+09,NULL);
INSERT INTO "api_keys" VALUES('tgk_53d33472de3e7c7e','shop','80ef296c4a29aa66321cb36f350cf2c9b09d45a49267a677551bb4bc306c1518','call','["tidy"]',5.0,1.79872344989402222633e+09,NULL);
INSERT INTO "api_keys" VALUES('tgk_67bd2b0166dfe26d','auditor','822a0a536c5698bb1927209ba4d781cb228df708593b4058eeb8ee588f2438c3','view','[]',NULL,1.79872346026349425316e+09,NULL);
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	time DOUBLE NOT NULL, 
	"key" TEXT, 
	key_name TEXT, 
	channel TEXT NOT NULL, 
	address TEXT, 
	request_id TEXT, 
	action TEXT NOT NULL, 
	objects JSON NOT NULL, 
	details JSON NOT NULL, 
	outcome TEXT NOT NULL, 
	status INTEGER, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1.79872334588279390335e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','fbd6542780a220c6','invite_agent','["plant-1"]','{"hostnames": "localhost"}','done',201);
INSERT INTO "audit" VALUES(2,1.79872334627463507652e+09,NULL,NULL,'cli','127.0.0.1','1ec8c0bac9fd6c5c','enrol_agent','["plant-1"]','{"instance": "a58960a60999d7b6", "hostnames": "localhost"}','done',201);
INSERT INTO "audit" VALUES(3,1.79872336593588209152e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','f8fe154db69c9444','add_reference','["colours"]','{"change": "created"}','done',200);
INSERT INTO "audit" VALUES(4,1.79872337130781888962e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','d0888f6dbead70ad','apply','["colour", "colour"]','{}','done',200);
INSERT INTO "audit" VALUES(5,1.79872339017581892014e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','9209f91335025f36','deploy','["colour"]','{"identifier": "colour", "version": "1", "engine": "cloud"}','done',200);
INSERT INTO "audit" VALUES(6,1.79872339375307297707e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','3832c24642567bf5','apply','["tidy", "nightly", "tidy"]','{}','done',200);
INSERT INTO "audit" VALUES(7,1.7987233990166079998e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','49bf3665edd559bf','deploy','["tidy"]','{"identifier": "tidy", "version": "1", "engine": "plant-1"}','done',200);
INSERT INTO "audit" VALUES(8,1.79872339982777905464e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','bfceca7cbe88fe33','start_run','["nightly", "cfe1bdc8aba3"]','{"version": "1", "engine": "plant-1"}','done',201);
INSERT INTO "audit" VALUES(9,1.79872342596264410019e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','8ac16e74a23bd79e','apply','["tidy", "nightly", "tidy"]','{}','done',200);
INSERT INTO "audit" VALUES(10,1.7987234302645380497e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','007630d9ab27a0aa','deploy','["tidy"]','{"identifier": "tidy", "version": "2", "engine": "plant-1"}','done',200);
INSERT INTO "audit" VALUES(11,1.79872343252939105034e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','6b422c0163676012','start_run','["nightly", "c8b3cf993703"]','{"version": "2", "engine": "plant-1"}','done',201);
INSERT INTO "audit" VALUES(12,1798723448.20882,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','75cb75dd8127fbeb','save_draft','["tidy"]','{}','done',200);
INSERT INTO "audit" VALUES(13,1798723449.76368,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','f6b01b275548868e','create_key','["shop", "tgk_53d33472de3e7c7e"]','{"services": "tidy", "rate": "5"}','done',201);
INSERT INTO "audit" VALUES(14,1.79872345139592504501e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','2f71a01fd3897488','add_channel','["ops"]','{"scheme": "json"}','done',201);
INSERT INTO "audit" VALUES(15,1.79872346012174510956e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','9811b91840a00425','create_key','["auditor", "tgk_67bd2b0166dfe26d"]','{"scope": "view"}','done',201);
INSERT INTO "audit" VALUES(16,1.79872346089722704887e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','0c6ec8dfcd7d839a','apply','["contact", "contacts", "contacts", "people", "people", "halves", "halves"]','{}','done',200);
INSERT INTO "audit" VALUES(17,1.79872347163784503937e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','2599c865c2dcc0b1','start_run','["contacts", "c9b29a5da86f"]','{"version": "1", "engine": "plant-1"}','done',201);
INSERT INTO "audit" VALUES(18,1.79872348161599302292e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','28de902ce02f923e','read_rows','["c9b29a5da86f"]','{}','done',200);
INSERT INTO "audit" VALUES(19,1.7987234862269179821e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','8aacf24ae14f9f0b','mend_rows','["c9b29a5da86f", "contacts", "44dbac54a32e"]','{}','done',201);
INSERT INTO "audit" VALUES(20,1.79872349262459397316e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','a99854bd6bfa178d','start_run','["people", "083a5e610f96"]','{"version": "1", "engine": "plant-1"}','done',201);
INSERT INTO "audit" VALUES(21,1.79872349530995202065e+09,'tgk_aae60a4c21fe66fc','admin','cli','127.0.0.1','6f7f4af67a73bd1a','start_run','["halves", "f28b9ed59038"]','{"version": "1", "engine": "plant-1"}','done',201);
CREATE TABLE audit_objects (
	entry INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	PRIMARY KEY (entry, "key"), 
	FOREIGN KEY(entry) REFERENCES audit (id) ON DELETE CASCADE
);
INSERT INTO "audit_objects" VALUES(1,'plant-1');
INSERT INTO "audit_objects" VALUES(2,'plant-1');
INSERT INTO "audit_objects" VALUES(3,'colours');
INSERT INTO "audit_objects" VALUES(4,'colour');
INSERT INTO "audit_objects" VALUES(5,'colour');
INSERT INTO "audit_objects" VALUES(6,'nightly');
INSERT INTO "audit_objects" VALUES(6,'tidy');
INSERT INTO "audit_objects" VALUES(7,'tidy');
INSERT INTO "audit_objects" VALUES(8,'nightly');
INSERT INTO "audit_objects" VALUES(8,'cfe1bdc8aba3');
INSERT INTO "audit_objects" VALUES(9,'nightly');
INSERT INTO "audit_objects" VALUES(9,'tidy');
INSERT INTO "audit_objects" VALUES(10,'tidy');
INSERT INTO "audit_objects" VALUES(11,'nightly');
INSERT INTO "audit_objects" VALUES(11,'c8b3cf993703');
INSERT INTO "audit_objects" VALUES(12,'tidy');
INSERT INTO "audit_objects" VALUES(13,'shop');
INSERT INTO "audit_objects" VALUES(13,'tgk_53d33472de3e7c7e');
INSERT INTO "audit_objects" VALUES(14,'ops');
INSERT INTO "audit_objects" VALUES(15,'tgk_67bd2b0166dfe26d');
INSERT INTO "audit_objects" VALUES(15,'auditor');
INSERT INTO "audit_objects" VALUES(16,'halves');
INSERT INTO "audit_objects" VALUES(16,'contact');
INSERT INTO "audit_objects" VALUES(16,'contacts');
INSERT INTO "audit_objects" VALUES(16,'people');
INSERT INTO "audit_objects" VALUES(17,'c9b29a5da86f');
INSERT INTO "audit_objects" VALUES(17,'contacts');
INSERT INTO "audit_objects" VALUES(18,'c9b29a5da86f');
INSERT INTO "audit_objects" VALUES(19,'c9b29a5da86f');
INSERT INTO "audit_objects" VALUES(19,'44dbac54a32e');
INSERT INTO "audit_objects" VALUES(19,'contacts');
INSERT INTO "audit_objects" VALUES(20,'people');
INSERT INTO "audit_objects" VALUES(20,'083a5e610f96');
INSERT INTO "audit_objects" VALUES(21,'f28b9ed59038');
INSERT INTO "audit_objects" VALUES(21,'halves');
CREATE TABLE batch_scores (
	configuration TEXT NOT NULL, 
	pass_rates JSON NOT NULL, 
	unusual JSON NOT NULL, 
	unusual_runs INTEGER NOT NULL, 
	PRIMARY KEY (configuration), 
	FOREIGN KEY(configuration) REFERENCES configurations (id) ON DELETE CASCADE
);
INSERT INTO "batch_scores" VALUES('ad5f008b054d4a55bcb0dc66b56d81f9','[1.0, 1.0]','[]',0);
INSERT INTO "batch_scores" VALUES('3b197b566a594aa286994224c73aa01b','[0.3333333333333333]','[]',0);
INSERT INTO "batch_scores" VALUES('c72d03b927324e04bf89cfdec86edddf','[1.0]','[]',0);
INSERT INTO "batch_scores" VALUES('27231157f23b45bcbb4f12f9d58c10bc','[1.0]','[]',0);
CREATE TABLE channels (
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	scheme TEXT NOT NULL, 
	url TEXT NOT NULL, 
	agents_offline TEXT, 
	last_sent DOUBLE, 
	error TEXT, 
	PRIMARY KEY ("key")
);
INSERT INTO "channels" VALUES('ops','ops','json','',NULL,1.79872349934010314941e+09,NULL);
CREATE TABLE configurations (
	id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	pipeline TEXT NOT NULL, 
	engine TEXT, 
	document JSON NOT NULL, 
	problems JSON, 
	due DOUBLE, 
	owner TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(owner) REFERENCES agents (name), 
	UNIQUE ("key")
);
INSERT INTO "configurations" VALUES('1f91352691374ee2bb7fc692c8448e5d','colour','colour','service','colour','cloud','{"kind": "service", "name": "colour", "pipeline": "colour", "engine": "cloud"}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('ad5f008b054d4a55bcb0dc66b56d81f9','nightly','nightly','batch','tidy','plant-1','{"kind": "batch", "name": "nightly", "pipeline": "tidy", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"result": {"connection": "files", "dataset": "out.csv", "mode": "append"}}, "schedule": {"cron": "0 0 1 1 *", "enabled": false}}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('761f740110bf4d78beb4f39484d70770','tidy','tidy','service','tidy','plant-1','{"kind": "service", "name": "tidy", "pipeline": "tidy", "engine": "plant-1"}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('3b197b566a594aa286994224c73aa01b','contacts','contacts','batch','contacts','plant-1','{"kind": "batch", "name": "contacts", "pipeline": "contacts", "parameters": {"source": "acme"}, "engine": "plant-1", "inputs": {"rows": {"connection": "files", "pattern": "{source}-*.csv", "read": "new"}}, "outputs": {"file": {"connection": "files", "dataset": "contacts.csv", "mode": "upsert", "key": ["id"]}, "table": {"connection": "crm", "dataset": "contacts", "mode": "upsert", "key": ["id"]}, "log": {"connection": "crm", "dataset": "log", "mode": "append"}}, "rejected": {"connection": "crm", "dataset": "rejected", "mode": "append"}}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('c72d03b927324e04bf89cfdec86edddf','people','people','batch','people','plant-1','{"kind": "batch", "name": "people", "pipeline": "people", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "people.csv"}, "known": {"connection": "crm", "dataset": "people", "if_missing": "empty"}}, "outputs": {"result": {"connection": "crm", "dataset": "people", "mode": "upsert", "key": ["id"]}}}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('27231157f23b45bcbb4f12f9d58c10bc','halves','halves','batch','halves','plant-1','{"kind": "batch", "name": "halves", "pipeline": "halves", "parameters": {"part": "usual"}, "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"file": {"connection": "files", "dataset": "{part}.csv", "mode": "append"}, "table": {"connection": "crm", "dataset": "halves", "mode": "append"}}, "alerts": {"to": ["ops"]}}','[]',NULL,NULL);
CREATE TABLE connections (
	site TEXT NOT NULL, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	allow JSON NOT NULL, 
	PRIMARY KEY (site, name)
);
INSERT INTO "connections" VALUES('plant-1','files','folder','["write"]');
INSERT INTO "connections" VALUES('plant-1','crm','sqlite','["write", "preview", "mend"]');
CREATE TABLE deployments (
	configuration TEXT NOT NULL, 
	identifier TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	pipeline TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	current JSON NOT NULL, 
	earlier JSON NOT NULL, 
	PRIMARY KEY (configuration), 
	FOREIGN KEY(configuration) REFERENCES configurations (id), 
	FOREIGN KEY(pipeline) REFERENCES pipelines ("key"), 
	UNIQUE (identifier)
);
INSERT INTO "deployments" VALUES('1f91352691374ee2bb7fc692c8448e5d','colour',6,'colour',1,'{"id": "b36c9e7c25704c1c97fe1bd35f4ada3c", "identifier": "colour", "site": "cloud", "version": 1, "digest": "bfaf893768acd0f78efa4ae26796a6bdc8a0d197e065dd8d011767302dfc2d69", "service": {"kind": "service", "name": "colour", "pipeline": "colour", "engine": "cloud"}, "timeout": 30.0, "signature": {"request": {"code": "text"}, "answer": {"code": "text", "colour": "text"}, "passes_extra": false, "drops_extra": false, "can_warn": false, "by_record": true}, "is_table": false, "reference": {"colours": "5350fc88d6a4f8afda9d600e13d05eea4f26d7bea57189ec9fb23ed35043c07a"}, "is_repeatable": true}','[]');
INSERT INTO "deployments" VALUES('761f740110bf4d78beb4f39484d70770','tidy',8,'tidy',2,'{"id": "5e86ca6e1bb843fd9c9126e90e828aad", "identifier": "tidy", "site": "plant-1", "version": 2, "digest": "a2ec46541380517f336bef2165504a30a0ccffd4c1e8f65f5bfb038c0de5384a", "service": {"kind": "service", "name": "tidy", "pipeline": "tidy", "engine": "plant-1"}, "timeout": 30.0, "signature": {"request": {"id": "integer", "name": "text"}, "answer": {"id": "integer", "name": "text"}, "passes_extra": false, "drops_extra": false, "can_warn": false, "by_record": true}, "is_table": false, "reference": {}, "is_repeatable": true}','[{"id": "6e26b1f4b43a4c6d87604f342d1a8c99", "identifier": "tidy", "site": "plant-1", "version": 1, "digest": "094f4a6add67d694ea61f64b709c069de0f918248abc3ea955f893cf2f7d42e5", "service": {"kind": "service", "name": "tidy", "pipeline": "tidy", "engine": "plant-1"}, "timeout": 30.0, "signature": {"request": {"id": "integer", "name": "text"}, "answer": {"id": "integer", "name": "text"}, "passes_extra": false, "drops_extra": false, "can_warn": false, "by_record": true}, "is_table": false, "reference": {}, "is_repeatable": true}]');
CREATE TABLE drafts (
	pipeline TEXT NOT NULL, 
	document JSON NOT NULL, 
	base JSON NOT NULL, 
	based_on INTEGER, 
	nonce TEXT NOT NULL, 
	PRIMARY KEY (pipeline)
);
INSERT INTO "drafts" VALUES('tidy','{"kind": "pipeline", "name": "tidy", "description": "edited", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}, {"change_case": {"columns": ["name"], "to": "upper"}}]}','{"kind": "pipeline", "name": "tidy", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}, {"change_case": {"columns": ["name"], "to": "upper"}}]}',2,'99ff9dd8de0c22bf');
CREATE TABLE faults (
	subject TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	signs JSON NOT NULL, 
	PRIMARY KEY (subject, cause, channel), 
	FOREIGN KEY(channel) REFERENCES channels ("key") ON DELETE CASCADE
);
INSERT INTO "faults" VALUES('27231157f23b45bcbb4f12f9d58c10bc','failed','ops','[""]');
CREATE TABLE gateway (
	id INTEGER NOT NULL, 
	epoch BIGINT NOT NULL, 
	revision BIGINT NOT NULL, 
	ca_key TEXT NOT NULL, 
	ca_certificate TEXT NOT NULL, 
	rotated DOUBLE NOT NULL, 
	PRIMARY KEY (id), 
	CONSTRAINT one_gateway CHECK (id = 1)
);
INSERT INTO "gateway" VALUES(1,1798723342170,11,'','',0.0);
CREATE TABLE hostnames (
	hostname TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	PRIMARY KEY (hostname), 
	FOREIGN KEY(agent) REFERENCES agents (name)
);
CREATE TABLE instances (
	id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	hostnames JSON NOT NULL, 
	revision BIGINT NOT NULL, 
	url TEXT, 
	last_seen DOUBLE, 
	tables JSON, 
	heard TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(agent) REFERENCES agents (name)
);
INSERT INTO "instances" VALUES('a58960a60999d7b6','plant-1','["localhost"]',5,'https://localhost:20021',1.79872350090381622314e+09,'[]','91b2bd381d33ad99e7253c6961256f8c4e1c6f0f0108c3013e60fddc911a46b5');
CREATE TABLE invitations (
	secret_hash TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	hostnames JSON NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (secret_hash), 
	FOREIGN KEY(agent) REFERENCES agents (name)
);
CREATE TABLE outbox (
	id INTEGER NOT NULL, 
	channel TEXT, 
	subject TEXT NOT NULL, 
	content JSON NOT NULL, 
	tries INTEGER NOT NULL, 
	due DOUBLE NOT NULL, 
	sender TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(channel) REFERENCES channels ("key") ON DELETE CASCADE
);
CREATE TABLE pipelines (
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	document JSON NOT NULL, 
	version INTEGER NOT NULL, 
	owner TEXT, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(owner) REFERENCES agents (name)
);
INSERT INTO "pipelines" VALUES('colour','colour','{"kind": "pipeline", "name": "colour", "inputs": {"rows": {"columns": {"code": "text"}}}, "steps": [{"enrich": {"reference": "colours", "on": ["code"]}}]}',1,NULL);
INSERT INTO "pipelines" VALUES('tidy','tidy','{"kind": "pipeline", "name": "tidy", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}, {"change_case": {"columns": ["name"], "to": "upper"}}]}',2,NULL);
INSERT INTO "pipelines" VALUES('contacts','contacts','{"kind": "pipeline", "name": "contacts", "parameters": {"source": "text"}, "inputs": {"rows": {"columns": {"id": "integer", "mail": "text"}}}, "nodes": {"main": {"from": "rows", "steps": [{"use": {"rule_set": "contact", "columns": {"email": "mail"}}}, {"derive": {"column": "source", "value": ":source"}}]}}, "outputs": {"file": "main", "table": "main", "log": "main"}}',1,NULL);
INSERT INTO "pipelines" VALUES('people','people','{"kind": "pipeline", "name": "people", "inputs": {"rows": {"columns": {"id": "text", "name": "text", "email": "text"}}, "known": {"columns": {"id": "text", "person": "text"}}}, "steps": [{"match": {"columns": ["name", "email"], "row_id": ["id"], "ids": {"from": "known", "column": "person"}}}, {"select": {"columns": ["id", "person"]}}]}',1,NULL);
INSERT INTO "pipelines" VALUES('halves','halves','{"kind": "pipeline", "name": "halves", "parameters": {"part": "text"}, "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "nodes": {"main": {"from": "rows", "steps": [{"trim": {"columns": ["name"]}}]}}, "outputs": {"file": "main", "table": "main"}}',1,NULL);
CREATE TABLE reference_contents (
	digest TEXT NOT NULL, 
	column_names JSON NOT NULL, 
	row_count INTEGER NOT NULL, 
	packed TEXT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "reference_contents" VALUES('5350fc88d6a4f8afda9d600e13d05eea4f26d7bea57189ec9fb23ed35043c07a','["code", "colour"]',1,'eJyLjlZKzk9JVdIBUjn5pUVKsTrR0UpFQH5RaopSbGwsALGLClE=');
CREATE TABLE reference_names (
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	added DOUBLE NOT NULL, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(digest) REFERENCES reference_contents (digest)
);
INSERT INTO "reference_names" VALUES('colours','colours','5350fc88d6a4f8afda9d600e13d05eea4f26d7bea57189ec9fb23ed35043c07a',1798723368.20191);
CREATE TABLE replicas (
	id TEXT NOT NULL, 
	tunnel TEXT NOT NULL, 
	is_live BOOLEAN NOT NULL, 
	last_seen DOUBLE NOT NULL, 
	revision BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "replicas" VALUES('cloud-12337cc691ef','127.0.0.1:20598',0,1.79872350072542142868e+09,10);
CREATE TABLE rule_set_versions (
	rule_set TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	content JSON NOT NULL, 
	published DOUBLE NOT NULL, 
	PRIMARY KEY (rule_set, version), 
	FOREIGN KEY(rule_set) REFERENCES rule_sets ("key") ON DELETE CASCADE
);
INSERT INTO "rule_set_versions" VALUES('contact',1,'{"kind": "rule_set", "name": "contact", "columns": {"email": "text"}, "steps": [{"change_case": {"columns": ["email"], "to": "lower"}}, {"check": {"name": "has_email", "rule": "email like ''%_@_%''"}}]}',1.79872346486880016327e+09);
CREATE TABLE rule_sets (
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "rule_sets" VALUES('contact','contact',1);
CREATE TABLE run_figures (
	run TEXT NOT NULL, 
	configuration TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	series TEXT NOT NULL, 
	day INTEGER NOT NULL, 
	minute INTEGER NOT NULL, 
	row_count BIGINT NOT NULL, 
	pass_rate DOUBLE, 
	unusual JSON NOT NULL, 
	rules JSON NOT NULL, 
	figures TEXT NOT NULL, 
	PRIMARY KEY (run), 
	FOREIGN KEY(configuration) REFERENCES configurations (id) ON DELETE CASCADE
);
INSERT INTO "run_figures" VALUES('cfe1bdc8aba3','ad5f008b054d4a55bcb0dc66b56d81f9',1.79872340010975813866e+09,'9bca86d4c987384a',739981,803,1,1.0,'[]','{}','{"inputs":{"rows":{"rows":1,"rows_measured":1,"columns":{"id":[0.0,1,1],"name":[0.0,1,1]},"dropped":[]}},"rules":{},"pass_rate":[1.0,1],"version":1}');
INSERT INTO "run_figures" VALUES('c8b3cf993703','ad5f008b054d4a55bcb0dc66b56d81f9',1.79872343312530899048e+09,'9bca86d4c987384a',739981,803,1,1.0,'[]','{}','{"inputs":{"rows":{"rows":1,"rows_measured":1,"columns":{"id":[0.0,1,1],"name":[0.0,1,1]},"dropped":[]}},"rules":{},"pass_rate":[1.0,1],"version":2}');
INSERT INTO "run_figures" VALUES('c9b29a5da86f','3b197b566a594aa286994224c73aa01b',1.79872347182410168648e+09,'9aa8bb1b185b1b3e',739981,804,3,3.3333333333333331483e-01,'[]','{"main": {"contact.has_email": [0.3333333333333333, 3]}}','{"inputs":{"rows":{"rows":3,"rows_measured":3,"columns":{"id":[0.0,3,3],"mail":[0.0,2,3]},"dropped":[]}},"rules":{"main":{"contact.has_email":[0.3333333333333333,3]}},"pass_rate":[0.3333333333333333,3],"version":1}');
INSERT INTO "run_figures" VALUES('083a5e610f96','c72d03b927324e04bf89cfdec86edddf',1.79872349265447092056e+09,'9bca86d4c987384a',739981,804,2,1.0,'[]','{}','{"inputs":{"known":{"rows":0,"rows_measured":0,"columns":{},"dropped":[]},"rows":{"rows":2,"rows_measured":2,"columns":{"id":[0.0,2,2],"name":[0.0,2,2],"email":[0.0,2,2]},"dropped":[]}},"rules":{},"pass_rate":[1.0,2],"version":1}');
INSERT INTO "run_figures" VALUES('f28b9ed59038','27231157f23b45bcbb4f12f9d58c10bc',1.79872349533566570282e+09,'621d99d4ce661383',739981,804,1,1.0,'[]','{}','{"inputs":{"rows":{"rows":1,"rows_measured":1,"columns":{"id":[0.0,1,1],"name":[0.0,1,1]},"dropped":[]}},"rules":{},"pass_rate":[1.0,1],"version":1}');
CREATE TABLE runs (
	id TEXT NOT NULL, 
	configuration TEXT NOT NULL, 
	holds TEXT, 
	"key" TEXT NOT NULL, 
	document JSON NOT NULL, 
	version INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	reference JSON, 
	engine TEXT NOT NULL, 
	instance TEXT, 
	"trigger" TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	deadline DOUBLE NOT NULL, 
	round INTEGER NOT NULL, 
	record JSON NOT NULL, 
	earlier JSON, 
	status TEXT NOT NULL, 
	wrote BOOLEAN NOT NULL, 
	errand TEXT, 
	refusal TEXT, 
	unnotified BOOLEAN NOT NULL, requested DOUBLE, half_written BOOLEAN DEFAULT 0 NOT NULL, closed TEXT, parameters JSON, from_start BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (holds)
);
INSERT INTO "runs" VALUES('cfe1bdc8aba3','ad5f008b054d4a55bcb0dc66b56d81f9',NULL,'nightly','{"kind": "batch", "name": "nightly", "pipeline": "tidy", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"result": {"connection": "files", "dataset": "out.csv", "mode": "append"}}, "schedule": {"cron": "0 0 1 1 *", "enabled": false}}',1,'094f4a6add67d694ea61f64b709c069de0f918248abc3ea955f893cf2f7d42e5',NULL,'plant-1','a58960a60999d7b6','request',1.79872340010975813866e+09,1.79876660010975813866e+09,1,'{"id": "cfe1bdc8aba3", "status": "succeeded", "error": null, "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 1, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "name": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:23:20.612406Z", "ended": "2026-12-31T13:23:39.450579Z", "error": null}], "in_doubt": false}, "write:result": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:23:40.435056Z", "ended": "2026-12-31T13:23:43.836313Z", "error": null}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:23:20.596275Z", "ended": "2026-12-31T13:23:45.494428Z", "round": 1, "revision": 10, "files": {}, "warned": false, "main_input": "rows", "rows_read": 1, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'succeeded',1,NULL,NULL,0,1.79872340010975813866e+09,0,NULL,NULL,0);
INSERT INTO "runs" VALUES('c8b3cf993703','ad5f008b054d4a55bcb0dc66b56d81f9',NULL,'nightly','{"kind": "batch", "name": "nightly", "pipeline": "tidy", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"result": {"connection": "files", "dataset": "out.csv", "mode": "append"}}, "schedule": {"cron": "0 0 1 1 *", "enabled": false}}',2,'a2ec46541380517f336bef2165504a30a0ccffd4c1e8f65f5bfb038c0de5384a',NULL,'plant-1','a58960a60999d7b6','request',1.79872343312530899048e+09,1.79876663312530899048e+09,1,'{"id": "c8b3cf993703", "status": "failed", "error": "\"write:result\" failed: the output does not match \"out.csv\": the target lacks \"id\", \"name\": it has another header, or none. Change the pipeline or the target", "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 1, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "name": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:23:54.463810Z", "ended": "2026-12-31T13:24:05.992439Z", "error": null}], "in_doubt": false}, "write:result": {"status": "failed", "attempts": 1, "rows_in": 1, "rows_out": 0, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:06.204940Z", "ended": "2026-12-31T13:24:06.394296Z", "error": "the output does not match \"out.csv\": the target lacks \"id\", \"name\": it has another header, or none. Change the pipeline or the target"}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:23:54.178675Z", "ended": "2026-12-31T13:24:06.689203Z", "round": 1, "revision": 7, "files": {}, "warned": false, "main_input": "rows", "rows_read": 1, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'failed',0,NULL,NULL,0,1.79872343312530899048e+09,0,NULL,NULL,0);
INSERT INTO "runs" VALUES('c9b29a5da86f','3b197b566a594aa286994224c73aa01b',NULL,'contacts','{"kind": "batch", "name": "contacts", "pipeline": "contacts", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "pattern": "acme-*.csv", "read": "new"}}, "outputs": {"file": {"connection": "files", "dataset": "contacts.csv", "mode": "upsert", "key": ["id"]}, "table": {"connection": "crm", "dataset": "contacts", "mode": "upsert", "key": ["id"]}, "log": {"connection": "crm", "dataset": "log", "mode": "append"}}, "rejected": {"connection": "crm", "dataset": "rejected", "mode": "append"}}',1,'f9ee87f2ae44bccd1d30b1affdcf778e1a81997ddcfdea9af94034c8ffccbcd6',NULL,'plant-1','a58960a60999d7b6','request',1.79872347182410168648e+09,1.79876667182410168648e+09,1,'{"id": "c9b29a5da86f", "status": "succeeded", "error": null, "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 3, "rows_out": 1, "rows_rejected": 2, "rows_filtered": 0, "rejected_by_step": {"contact.has_email": 2}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": 1, "files_passed_over": 0, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 3, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 3}, "mail": {"null_share": 0.0, "distinct_share": 0.666667, "sampled": 3}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [{"step": "contact.has_email", "rule": "mail like ''%_@_%''", "status": "counted", "demand": null, "evaluated": 3, "passed": 1, "failed": 2, "null": 0}], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:24:37.960524Z", "ended": "2026-12-31T13:24:38.863689Z", "error": null}], "in_doubt": false}, "write:rejected": {"status": "succeeded", "attempts": 1, "rows_in": 2, "rows_out": 2, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:39.847715Z", "ended": "2026-12-31T13:24:39.996967Z", "error": null}], "in_doubt": false}, "write:file": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 1, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:40.086276Z", "ended": "2026-12-31T13:24:40.431602Z", "error": null}], "in_doubt": false}, "write:table": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 1, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:40.431730Z", "ended": "2026-12-31T13:24:41.402040Z", "error": null}], "in_doubt": false}, "write:log": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:41.402158Z", "ended": "2026-12-31T13:24:41.499960Z", "error": null}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:24:32.314236Z", "ended": "2026-12-31T13:24:41.561922Z", "round": 1, "revision": 23, "files": {"rows": {"names": ["acme-1.csv"], "count": 1, "notes": []}}, "warned": false, "main_input": "rows", "rows_read": 3, "pass_rate": 0.3333333333333333, "unusual": [], "rows_at_fault": false}',NULL,'succeeded',1,NULL,NULL,0,1.79872347182410168648e+09,0,NULL,'{"source": "acme"}',0);
INSERT INTO "runs" VALUES('44dbac54a32e','3b197b566a594aa286994224c73aa01b',NULL,'contacts','{"kind": "batch", "name": "contacts", "pipeline": "contacts", "engine": "plant-1", "inputs": {"rows": {"connection": "_mended rows", "dataset": "c9b29a5da86f.f9588dfcf56b4cf3.0.parquet", "properties": {"decimal": null}}}, "outputs": {"file": {"connection": "files", "dataset": "contacts.csv", "mode": "upsert", "key": ["id"]}, "table": {"connection": "crm", "dataset": "contacts", "mode": "upsert", "key": ["id"]}, "log": {"connection": "crm", "dataset": "log", "mode": "append"}}, "rejected": {"connection": "crm", "dataset": "rejected", "mode": "append"}, "max_rejected": null}',1,'f9ee87f2ae44bccd1d30b1affdcf778e1a81997ddcfdea9af94034c8ffccbcd6',NULL,'plant-1','a58960a60999d7b6','mending',1.79872348632080149651e+09,1.79876668632080149651e+09,1,'{"id": "44dbac54a32e", "status": "succeeded", "error": null, "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 1, "columns": {"_run": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "_node": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "_step": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "_row": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "_reason": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "mail": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [{"step": "contact.has_email", "rule": "mail like ''%_@_%''", "status": "counted", "demand": null, "evaluated": 1, "passed": 1, "failed": 0, "null": 0}], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:24:46.388346Z", "ended": "2026-12-31T13:24:52.019935Z", "error": null}], "in_doubt": false}, "write:rejected": {"status": "succeeded", "attempts": 1, "rows_in": 0, "rows_out": 0, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:52.284051Z", "ended": "2026-12-31T13:24:52.357652Z", "error": null}], "in_doubt": false}, "write:file": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 1, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:52.388212Z", "ended": "2026-12-31T13:24:52.518796Z", "error": null}], "in_doubt": false}, "write:table": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 1, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:52.518919Z", "ended": "2026-12-31T13:24:52.549056Z", "error": null}], "in_doubt": false}, "write:log": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:52.549168Z", "ended": "2026-12-31T13:24:52.573090Z", "error": null}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:24:46.372716Z", "ended": "2026-12-31T13:24:52.597286Z", "round": 1, "revision": 22, "files": {}, "warned": false, "main_input": "rows", "rows_read": 1, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'succeeded',1,NULL,NULL,0,1.79872348632080149651e+09,0,NULL,'{"source": "acme"}',0);
INSERT INTO "runs" VALUES('083a5e610f96','c72d03b927324e04bf89cfdec86edddf',NULL,'people','{"kind": "batch", "name": "people", "pipeline": "people", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "people.csv"}, "known": {"connection": "crm", "dataset": "people", "if_missing": "empty"}}, "outputs": {"result": {"connection": "crm", "dataset": "people", "mode": "upsert", "key": ["id"]}}}',1,'4b9686d61a8855c18ea096953e78f317c5c9343dc642dfd39c8a5b3a96d1ab15',NULL,'plant-1','a58960a60999d7b6','request',1.79872349265447092056e+09,1.79876669265447092056e+09,1,'{"id": "083a5e610f96", "status": "succeeded", "error": null, "nodes": {"known": {"status": "succeeded", "attempts": 1, "rows_in": 0, "rows_out": 0, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "known", "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:24:52.703747Z", "ended": "2026-12-31T13:24:54.319454Z", "error": null}], "in_doubt": false}, "main": {"status": "succeeded", "attempts": 1, "rows_in": 2, "rows_out": 2, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 2, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 2}, "name": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 2}, "email": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 2}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {"match#1": {"groups": 2, "rows_matched": 0, "largest_group": 1, "doubtful_pairs": 0, "new_ids": 2}}, "reads": ["known"], "history": [{"started": "2026-12-31T13:24:54.320909Z", "ended": "2026-12-31T13:24:55.055690Z", "error": null}], "in_doubt": false}, "write:result": {"status": "succeeded", "attempts": 1, "rows_in": 2, "rows_out": 2, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 2, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:55.146726Z", "ended": "2026-12-31T13:24:55.229523Z", "error": null}], "in_doubt": false}}, "notes": ["step \"match#1\" of \"main\" matched no rows; if some are duplicates, check its columns"], "started": "2026-12-31T13:24:52.695739Z", "ended": "2026-12-31T13:24:55.287315Z", "round": 1, "revision": 12, "files": {}, "warned": false, "main_input": "rows", "rows_read": 2, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'succeeded',1,NULL,NULL,0,1.79872349265447092056e+09,0,NULL,NULL,0);
INSERT INTO "runs" VALUES('f28b9ed59038','27231157f23b45bcbb4f12f9d58c10bc',NULL,'halves','{"kind": "batch", "name": "halves", "pipeline": "halves", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"file": {"connection": "files", "dataset": "first.csv", "mode": "append"}, "table": {"connection": "crm", "dataset": "halves", "mode": "append"}}}',1,'368934f4ebeefb79c414f3d53be376f510f876db8e742290b6306343105576b7',NULL,'plant-1','a58960a60999d7b6','request',1.79872349533566570282e+09,1.79876669533566570282e+09,1,'{"id": "f28b9ed59038", "status": "failed", "error": "\"write:table\" failed: SQLite table \"halves\": CHECK constraint failed: id < 0", "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 1, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "name": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:24:55.360873Z", "ended": "2026-12-31T13:24:56.319199Z", "error": null}], "in_doubt": false}, "write:file": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:56.425396Z", "ended": "2026-12-31T13:24:56.508025Z", "error": null}], "in_doubt": false}, "write:table": {"status": "failed", "attempts": 1, "rows_in": 1, "rows_out": 0, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:24:56.508156Z", "ended": "2026-12-31T13:24:56.536319Z", "error": "SQLite table \"halves\": CHECK constraint failed: id < 0"}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:24:55.358334Z", "ended": "2026-12-31T13:24:56.612815Z", "round": 1, "revision": 13, "files": {}, "warned": false, "main_input": "rows", "rows_read": 1, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'failed',1,NULL,NULL,0,1.79872349533566570282e+09,1,NULL,'{"part": "first"}',0);
CREATE TABLE samples (
	pipeline TEXT NOT NULL, 
	input TEXT NOT NULL, 
	sample JSON NOT NULL, 
	PRIMARY KEY (pipeline, input)
);
CREATE TABLE "sessions" (
	secret_hash TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	"key" TEXT, 
	expires DOUBLE NOT NULL, 
	person JSON, 
	PRIMARY KEY (secret_hash), 
	FOREIGN KEY("key") REFERENCES api_keys ("key")
);
CREATE TABLE signing_keys (
	id TEXT NOT NULL, 
	private_key TEXT NOT NULL, 
	signs_from DOUBLE NOT NULL, 
	expires DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "signing_keys" VALUES('a279a910a2d9','',1.79872334202279543877e+09,NULL);
CREATE TABLE steps (
	site TEXT NOT NULL, 
	name TEXT NOT NULL, 
	PRIMARY KEY (site, name)
);
CREATE TABLE versions (
	pipeline TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	content JSON NOT NULL, 
	published DOUBLE NOT NULL, written JSON, 
	PRIMARY KEY (pipeline, version), 
	FOREIGN KEY(pipeline) REFERENCES pipelines ("key") ON DELETE CASCADE
);
INSERT INTO "versions" VALUES('colour',1,'bfaf893768acd0f78efa4ae26796a6bdc8a0d197e065dd8d011767302dfc2d69','{"kind": "pipeline", "name": "colour", "inputs": {"rows": {"columns": {"code": "text"}}}, "steps": [{"enrich": {"reference": "colours", "on": ["code"]}}]}',1.79872338193050265312e+09,NULL);
INSERT INTO "versions" VALUES('tidy',1,'094f4a6add67d694ea61f64b709c069de0f918248abc3ea955f893cf2f7d42e5','{"kind": "pipeline", "name": "tidy", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}]}',1.79872339472183728218e+09,NULL);
INSERT INTO "versions" VALUES('tidy',2,'a2ec46541380517f336bef2165504a30a0ccffd4c1e8f65f5bfb038c0de5384a','{"kind": "pipeline", "name": "tidy", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}, {"change_case": {"columns": ["name"], "to": "upper"}}]}',1.79872342715267658234e+09,NULL);
INSERT INTO "versions" VALUES('contacts',1,'f9ee87f2ae44bccd1d30b1affdcf778e1a81997ddcfdea9af94034c8ffccbcd6','{"kind": "pipeline", "name": "contacts", "parameters": {"source": "text"}, "inputs": {"rows": {"columns": {"id": "integer", "mail": "text"}}}, "nodes": {"main": {"from": "rows", "steps": [{"change_case": {"columns": ["mail"], "to": "lower", "name": "contact.change_case-1"}}, {"check": {"name": "contact.has_email", "rule": "mail like ''%_@_%''"}}, {"derive": {"column": "source", "value": ":source", "name": "derive-2"}}]}}, "outputs": {"file": "main", "table": "main", "log": "main"}}',1.79872346486980223656e+09,'{"kind": "pipeline", "name": "contacts", "parameters": {"source": "text"}, "inputs": {"rows": {"columns": {"id": "integer", "mail": "text"}}}, "nodes": {"main": {"from": "rows", "steps": [{"use": {"rule_set": "contact", "columns": {"email": "mail"}}}, {"derive": {"column": "source", "value": ":source"}}]}}, "outputs": {"file": "main", "table": "main", "log": "main"}}');
INSERT INTO "versions" VALUES('people',1,'4b9686d61a8855c18ea096953e78f317c5c9343dc642dfd39c8a5b3a96d1ab15','{"kind": "pipeline", "name": "people", "inputs": {"rows": {"columns": {"id": "text", "name": "text", "email": "text"}}, "known": {"columns": {"id": "text", "person": "text"}}}, "steps": [{"match": {"columns": ["name", "email"], "row_id": ["id"], "ids": {"from": "known", "column": "person"}}}, {"select": {"columns": ["id", "person"]}}]}',1.79872346509198713303e+09,NULL);
INSERT INTO "versions" VALUES('halves',1,'368934f4ebeefb79c414f3d53be376f510f876db8e742290b6306343105576b7','{"kind": "pipeline", "name": "halves", "parameters": {"part": "text"}, "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "nodes": {"main": {"from": "rows", "steps": [{"trim": {"columns": ["name"]}}]}}, "outputs": {"file": "main", "table": "main"}}',1.79872346523130726814e+09,NULL);
CREATE TABLE watches (
	subject TEXT NOT NULL, 
	since DOUBLE NOT NULL, 
	PRIMARY KEY (subject)
);
CREATE INDEX ix_audit_time ON audit (time);
CREATE INDEX ix_runs_created ON runs (created);
CREATE INDEX ix_runs_errand ON runs (errand);
CREATE INDEX ix_runs_key_created ON runs ("key", created);
CREATE INDEX ix_runs_status_created ON runs (status, created);
CREATE INDEX ix_runs_unnotified ON runs (unnotified);
CREATE INDEX ix_audit_objects_key ON audit_objects ("key");
CREATE INDEX ix_configurations_due ON configurations (due);
CREATE INDEX ix_configurations_pipeline ON configurations (pipeline);
CREATE INDEX ix_deployments_revision ON deployments (revision);
CREATE INDEX ix_runs_half_written ON runs (half_written);
CREATE INDEX ix_run_figures_created ON run_figures (configuration, created);
CREATE INDEX ix_run_figures_series ON run_figures (configuration, series, day, created);
COMMIT;
