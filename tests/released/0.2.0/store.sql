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
INSERT INTO "api_keys" VALUES('tgk_88e1b222cda0c49b','admin','b8e8a8c255b6f1466175a453f889a96cda86e33d2757212dc3319e1cecc06efa','admin','[]',NULL,1.79872414160290145874e+09,NULL);
INSERT INTO "api_keys" VALUES('tgk_d2943477a61b8a8a','shop','f30ceeede831cfbbd0b6c28c0c50e5fab985a9c3f080ff411efd2b71521ca80b','call','["tidy"]',5.0,1.79872414847427272797e+09,NULL);
INSERT INTO "api_keys" VALUES('tgk_d65f498837a451fb','auditor','dff2c787b1e1c05c0e5499ebad49b6c015b0aaad09220a62cb5538293f894dee','view','[]',NULL,1.79872415483662939072e+09,NULL);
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
INSERT INTO "audit" VALUES(1,1.79872414187988495827e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','5e83efe829f461f9','invite_agent','["plant-1"]','{"hostnames": "localhost"}','done',201);
INSERT INTO "audit" VALUES(2,1.79872414195088505745e+09,NULL,NULL,'cli','127.0.0.1','06731e0a4f52dbc8','enrol_agent','["plant-1"]','{"instance": "1877dbcad5ec54ff", "hostnames": "localhost"}','done',201);
INSERT INTO "audit" VALUES(3,1.79872414373988604546e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','af0762bfb97f7f52','add_reference','["colours"]','{"change": "created"}','done',200);
INSERT INTO "audit" VALUES(4,1.79872414383700299263e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','0c608954ae1be53b','apply','["colour", "colour"]','{}','done',200);
INSERT INTO "audit" VALUES(5,1.79872414410903501511e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','2420f15c24702ca2','deploy','["colour"]','{"identifier": "colour", "version": "1", "engine": "cloud"}','done',200);
INSERT INTO "audit" VALUES(6,1.79872414422368407249e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','8af351b7b1168432','apply','["tidy", "nightly", "tidy"]','{}','done',200);
INSERT INTO "audit" VALUES(7,1.79872414447758603096e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','f67199093b2fcd2a','deploy','["tidy"]','{"identifier": "tidy", "version": "1", "engine": "plant-1"}','done',200);
INSERT INTO "audit" VALUES(8,1.79872414451289606094e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','11dead9b9c204495','start_run','["nightly", "bb6f39867a28"]','{"version": "1", "engine": "plant-1"}','done',201);
INSERT INTO "audit" VALUES(9,1.79872414563391590118e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','5105361e4e992c85','apply','["tidy", "nightly", "tidy"]','{}','done',200);
INSERT INTO "audit" VALUES(10,1.79872414580050706863e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','2a998c8d43eb8476','deploy','["tidy"]','{"identifier": "tidy", "version": "2", "engine": "plant-1"}','done',200);
INSERT INTO "audit" VALUES(11,1.79872414591180896759e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','c9c92152c34bc865','start_run','["nightly", "ca93574b92d9"]','{"version": "2", "engine": "plant-1"}','done',201);
INSERT INTO "audit" VALUES(12,1.7987241484172129631e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','6adf591df64614b5','save_draft','["tidy"]','{}','done',200);
INSERT INTO "audit" VALUES(13,1.79872414846967196465e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','9ac0b03d16b7392a','create_key','["shop", "tgk_d2943477a61b8a8a"]','{"services": "tidy", "rate": "5"}','done',201);
INSERT INTO "audit" VALUES(14,1.79872414855113101006e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','2e090824e1371369','add_channel','["ops"]','{"scheme": "json"}','done',201);
INSERT INTO "audit" VALUES(15,1.79872415479210305214e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','a9b29982f2729159','create_key','["auditor", "tgk_d65f498837a451fb"]','{"scope": "view"}','done',201);
INSERT INTO "audit" VALUES(16,1.79872415527219390869e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','28125bd7fd600404','apply','["contact", "contacts", "contacts", "people", "people", "halves", "halves"]','{}','done',200);
INSERT INTO "audit" VALUES(17,1.79872415895387911797e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','dd256f9e430bcae0','start_run','["contacts", "afe6a71589dc"]','{"version": "1", "engine": "plant-1"}','done',201);
INSERT INTO "audit" VALUES(18,1.7987241835801949501e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','c224d7c03830f1d7','read_rows','["afe6a71589dc"]','{}','done',200);
INSERT INTO "audit" VALUES(19,1.79872418502011108398e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','2419183ff706057c','mend_rows','["afe6a71589dc", "contacts", "f5b78a68b233"]','{}','done',201);
INSERT INTO "audit" VALUES(20,1.79872418795133495331e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','e9cf1ebd520e05d3','start_run','["people", "eac75c9e0fbe"]','{"version": "1", "engine": "plant-1"}','done',201);
INSERT INTO "audit" VALUES(21,1.79872421054012203217e+09,'tgk_88e1b222cda0c49b','admin','cli','127.0.0.1','07dcefa32f263d5d','start_run','["halves", "cdb17c552879"]','{"version": "1", "engine": "plant-1"}','done',201);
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
INSERT INTO "audit_objects" VALUES(6,'tidy');
INSERT INTO "audit_objects" VALUES(6,'nightly');
INSERT INTO "audit_objects" VALUES(7,'tidy');
INSERT INTO "audit_objects" VALUES(8,'bb6f39867a28');
INSERT INTO "audit_objects" VALUES(8,'nightly');
INSERT INTO "audit_objects" VALUES(9,'tidy');
INSERT INTO "audit_objects" VALUES(9,'nightly');
INSERT INTO "audit_objects" VALUES(10,'tidy');
INSERT INTO "audit_objects" VALUES(11,'ca93574b92d9');
INSERT INTO "audit_objects" VALUES(11,'nightly');
INSERT INTO "audit_objects" VALUES(12,'tidy');
INSERT INTO "audit_objects" VALUES(13,'tgk_d2943477a61b8a8a');
INSERT INTO "audit_objects" VALUES(13,'shop');
INSERT INTO "audit_objects" VALUES(14,'ops');
INSERT INTO "audit_objects" VALUES(15,'tgk_d65f498837a451fb');
INSERT INTO "audit_objects" VALUES(15,'auditor');
INSERT INTO "audit_objects" VALUES(16,'contacts');
INSERT INTO "audit_objects" VALUES(16,'halves');
INSERT INTO "audit_objects" VALUES(16,'contact');
INSERT INTO "audit_objects" VALUES(16,'people');
INSERT INTO "audit_objects" VALUES(17,'afe6a71589dc');
INSERT INTO "audit_objects" VALUES(17,'contacts');
INSERT INTO "audit_objects" VALUES(18,'afe6a71589dc');
INSERT INTO "audit_objects" VALUES(19,'afe6a71589dc');
INSERT INTO "audit_objects" VALUES(19,'contacts');
INSERT INTO "audit_objects" VALUES(19,'f5b78a68b233');
INSERT INTO "audit_objects" VALUES(20,'people');
INSERT INTO "audit_objects" VALUES(20,'eac75c9e0fbe');
INSERT INTO "audit_objects" VALUES(21,'cdb17c552879');
INSERT INTO "audit_objects" VALUES(21,'halves');
CREATE TABLE batch_scores (
	configuration TEXT NOT NULL, 
	pass_rates JSON NOT NULL, 
	unusual JSON NOT NULL, 
	unusual_runs INTEGER NOT NULL, 
	PRIMARY KEY (configuration), 
	FOREIGN KEY(configuration) REFERENCES configurations (id) ON DELETE CASCADE
);
INSERT INTO "batch_scores" VALUES('6cb0c76149234b33af695e47257d029c','[1.0, 1.0]','[]',0);
INSERT INTO "batch_scores" VALUES('ad3fcc4f30fd40378dfaf35f872c3ddc','[0.3333333333333333]','[]',0);
INSERT INTO "batch_scores" VALUES('9cada0019e5c443e8a60daf23a64fb6f','[1.0]','[]',0);
INSERT INTO "batch_scores" VALUES('ea421fc2dd924d4da524d049749b50b3','[1.0]','[]',0);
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
INSERT INTO "channels" VALUES('ops','ops','json','',NULL,1.79872422714312052727e+09,NULL);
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
INSERT INTO "configurations" VALUES('97b4f7546b754c1b9780d6cb6ca5bc28','colour','colour','service','colour','cloud','{"kind": "service", "name": "colour", "pipeline": "colour", "engine": "cloud"}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('6cb0c76149234b33af695e47257d029c','nightly','nightly','batch','tidy','plant-1','{"kind": "batch", "name": "nightly", "pipeline": "tidy", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"result": {"connection": "files", "dataset": "out.csv", "mode": "append"}}, "schedule": {"cron": "0 0 1 1 *", "enabled": false}}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('4dc50c84d0074890b264715d5071da2b','tidy','tidy','service','tidy','plant-1','{"kind": "service", "name": "tidy", "pipeline": "tidy", "engine": "plant-1"}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('ad3fcc4f30fd40378dfaf35f872c3ddc','contacts','contacts','batch','contacts','plant-1','{"kind": "batch", "name": "contacts", "pipeline": "contacts", "parameters": {"source": "acme"}, "engine": "plant-1", "inputs": {"rows": {"connection": "files", "pattern": "{source}-*.csv", "read": "new"}}, "outputs": {"file": {"connection": "files", "dataset": "contacts.csv", "mode": "upsert", "key": ["id"]}, "table": {"connection": "crm", "dataset": "contacts", "mode": "upsert", "key": ["id"]}, "log": {"connection": "crm", "dataset": "log", "mode": "append"}}, "rejected": {"connection": "crm", "dataset": "rejected", "mode": "append"}}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('9cada0019e5c443e8a60daf23a64fb6f','people','people','batch','people','plant-1','{"kind": "batch", "name": "people", "pipeline": "people", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "people.csv"}, "known": {"connection": "crm", "dataset": "people", "if_missing": "empty"}}, "outputs": {"result": {"connection": "crm", "dataset": "people", "mode": "upsert", "key": ["id"]}}}','[]',NULL,NULL);
INSERT INTO "configurations" VALUES('ea421fc2dd924d4da524d049749b50b3','halves','halves','batch','halves','plant-1','{"kind": "batch", "name": "halves", "pipeline": "halves", "parameters": {"part": "usual"}, "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"file": {"connection": "files", "dataset": "{part}.csv", "mode": "append"}, "table": {"connection": "crm", "dataset": "halves", "mode": "append"}}, "alerts": {"to": ["ops"]}}','[]',NULL,NULL);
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
INSERT INTO "deployments" VALUES('97b4f7546b754c1b9780d6cb6ca5bc28','colour',6,'colour',1,'{"id": "ac2ccfe926794c67b3e233079ff66c73", "identifier": "colour", "site": "cloud", "version": 1, "digest": "bfaf893768acd0f78efa4ae26796a6bdc8a0d197e065dd8d011767302dfc2d69", "service": {"kind": "service", "name": "colour", "pipeline": "colour", "engine": "cloud"}, "timeout": 30.0, "signature": {"request": {"code": "text"}, "answer": {"code": "text", "colour": "text"}, "passes_extra": false, "drops_extra": false, "can_warn": false, "by_record": true}, "is_table": false, "reference": {"colours": "5350fc88d6a4f8afda9d600e13d05eea4f26d7bea57189ec9fb23ed35043c07a"}, "is_repeatable": true}','[]');
INSERT INTO "deployments" VALUES('4dc50c84d0074890b264715d5071da2b','tidy',8,'tidy',2,'{"id": "9a971301b7ae4b048b423decab804d03", "identifier": "tidy", "site": "plant-1", "version": 2, "digest": "a2ec46541380517f336bef2165504a30a0ccffd4c1e8f65f5bfb038c0de5384a", "service": {"kind": "service", "name": "tidy", "pipeline": "tidy", "engine": "plant-1"}, "timeout": 30.0, "signature": {"request": {"id": "integer", "name": "text"}, "answer": {"id": "integer", "name": "text"}, "passes_extra": false, "drops_extra": false, "can_warn": false, "by_record": true}, "is_table": false, "reference": {}, "is_repeatable": true}','[{"id": "a33013948c1a4e43a0267f6322bac625", "identifier": "tidy", "site": "plant-1", "version": 1, "digest": "094f4a6add67d694ea61f64b709c069de0f918248abc3ea955f893cf2f7d42e5", "service": {"kind": "service", "name": "tidy", "pipeline": "tidy", "engine": "plant-1"}, "timeout": 30.0, "signature": {"request": {"id": "integer", "name": "text"}, "answer": {"id": "integer", "name": "text"}, "passes_extra": false, "drops_extra": false, "can_warn": false, "by_record": true}, "is_table": false, "reference": {}, "is_repeatable": true}]');
CREATE TABLE drafts (
	pipeline TEXT NOT NULL, 
	document JSON NOT NULL, 
	base JSON NOT NULL, 
	based_on INTEGER, 
	nonce TEXT NOT NULL, 
	PRIMARY KEY (pipeline)
);
INSERT INTO "drafts" VALUES('tidy','{"kind": "pipeline", "name": "tidy", "description": "edited", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}, {"change_case": {"columns": ["name"], "to": "upper"}}]}','{"kind": "pipeline", "name": "tidy", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}, {"change_case": {"columns": ["name"], "to": "upper"}}]}',2,'ad549db3a29e8db5');
CREATE TABLE faults (
	subject TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	signs JSON NOT NULL, 
	PRIMARY KEY (subject, cause, channel), 
	FOREIGN KEY(channel) REFERENCES channels ("key") ON DELETE CASCADE
);
INSERT INTO "faults" VALUES('ea421fc2dd924d4da524d049749b50b3','failed','ops','[""]');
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
INSERT INTO "gateway" VALUES(1,1798724141617,11,'','',0.0);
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
INSERT INTO "instances" VALUES('1877dbcad5ec54ff','plant-1','["localhost"]',5,'https://localhost:20940',1.79872422856402683258e+09,'[]','2622c6c07c896cb843f58be52e4a30b1822b4a4c690538ce5b063afa308494b5');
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
INSERT INTO "reference_names" VALUES('colours','colours','5350fc88d6a4f8afda9d600e13d05eea4f26d7bea57189ec9fb23ed35043c07a',1.79872414377163243294e+09);
CREATE TABLE replicas (
	id TEXT NOT NULL, 
	tunnel TEXT NOT NULL, 
	is_live BOOLEAN NOT NULL, 
	last_seen DOUBLE NOT NULL, 
	revision BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "replicas" VALUES('cloud-3a01e3aabc3c','127.0.0.1:20349',0,1.79872422848420119286e+09,10);
CREATE TABLE rule_set_versions (
	rule_set TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	content JSON NOT NULL, 
	published DOUBLE NOT NULL, 
	PRIMARY KEY (rule_set, version), 
	FOREIGN KEY(rule_set) REFERENCES rule_sets ("key") ON DELETE CASCADE
);
INSERT INTO "rule_set_versions" VALUES('contact',1,'{"kind": "rule_set", "name": "contact", "columns": {"email": "text"}, "steps": [{"change_case": {"columns": ["email"], "to": "lower"}}, {"check": {"name": "has_email", "rule": "email like ''%_@_%''"}}]}',1.79872415656537699699e+09);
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
INSERT INTO "run_figures" VALUES('bb6f39867a28','6cb0c76149234b33af695e47257d029c',1.79872414453242111206e+09,'9bca86d4c987384a',739981,815,1,1.0,'[]','{}','{"inputs":{"rows":{"rows":1,"rows_measured":1,"columns":{"id":[0.0,1,1],"name":[0.0,1,1]},"dropped":[]}},"rules":{},"pass_rate":[1.0,1],"version":1}');
INSERT INTO "run_figures" VALUES('ca93574b92d9','6cb0c76149234b33af695e47257d029c',1.79872414594295215607e+09,'9bca86d4c987384a',739981,815,1,1.0,'[]','{}','{"inputs":{"rows":{"rows":1,"rows_measured":1,"columns":{"id":[0.0,1,1],"name":[0.0,1,1]},"dropped":[]}},"rules":{},"pass_rate":[1.0,1],"version":2}');
INSERT INTO "run_figures" VALUES('afe6a71589dc','ad3fcc4f30fd40378dfaf35f872c3ddc',1.79872415935614705086e+09,'9aa8bb1b185b1b3e',739981,815,3,3.3333333333333331483e-01,'[]','{"main": {"contact.has_email": [0.3333333333333333, 3]}}','{"inputs":{"rows":{"rows":3,"rows_measured":3,"columns":{"id":[0.0,3,3],"mail":[0.0,2,3]},"dropped":[]}},"rules":{"main":{"contact.has_email":[0.3333333333333333,3]}},"pass_rate":[0.3333333333333333,3],"version":1}');
INSERT INTO "run_figures" VALUES('eac75c9e0fbe','9cada0019e5c443e8a60daf23a64fb6f',1.79872418800568556786e+09,'9bca86d4c987384a',739981,816,2,1.0,'[]','{}','{"inputs":{"known":{"rows":0,"rows_measured":0,"columns":{},"dropped":[]},"rows":{"rows":2,"rows_measured":2,"columns":{"id":[0.0,2,2],"name":[0.0,2,2],"email":[0.0,2,2]},"dropped":[]}},"rules":{},"pass_rate":[1.0,2],"version":1}');
INSERT INTO "run_figures" VALUES('cdb17c552879','ea421fc2dd924d4da524d049749b50b3',1.79872421057372546196e+09,'621d99d4ce661383',739981,816,1,1.0,'[]','{}','{"inputs":{"rows":{"rows":1,"rows_measured":1,"columns":{"id":[0.0,1,1],"name":[0.0,1,1]},"dropped":[]}},"rules":{},"pass_rate":[1.0,1],"version":1}');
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
INSERT INTO "runs" VALUES('bb6f39867a28','6cb0c76149234b33af695e47257d029c',NULL,'nightly','{"kind": "batch", "name": "nightly", "pipeline": "tidy", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"result": {"connection": "files", "dataset": "out.csv", "mode": "append"}}, "schedule": {"cron": "0 0 1 1 *", "enabled": false}}',1,'094f4a6add67d694ea61f64b709c069de0f918248abc3ea955f893cf2f7d42e5',NULL,'plant-1','1877dbcad5ec54ff','request',1.79872414453242111206e+09,1.79876734453242111206e+09,1,'{"id": "bb6f39867a28", "status": "succeeded", "error": null, "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 1, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "name": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:35:44.576258Z", "ended": "2026-12-31T13:35:45.383764Z", "error": null}], "in_doubt": false}, "write:result": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:35:45.416945Z", "ended": "2026-12-31T13:35:45.489619Z", "error": null}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:35:44.561716Z", "ended": "2026-12-31T13:35:45.539375Z", "round": 1, "revision": 10, "files": {}, "warned": false, "main_input": "rows", "rows_read": 1, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'succeeded',1,NULL,NULL,0,1.79872414453242111206e+09,0,NULL,NULL,0);
INSERT INTO "runs" VALUES('ca93574b92d9','6cb0c76149234b33af695e47257d029c',NULL,'nightly','{"kind": "batch", "name": "nightly", "pipeline": "tidy", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"result": {"connection": "files", "dataset": "out.csv", "mode": "append"}}, "schedule": {"cron": "0 0 1 1 *", "enabled": false}}',2,'a2ec46541380517f336bef2165504a30a0ccffd4c1e8f65f5bfb038c0de5384a',NULL,'plant-1','1877dbcad5ec54ff','request',1.79872414594295215607e+09,1.79876734594295215607e+09,1,'{"id": "ca93574b92d9", "status": "failed", "error": "\"write:result\" failed: the output does not match \"out.csv\": the target lacks \"id\", \"name\": it has another header, or none. Change the pipeline or the target", "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 1, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "name": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:35:46.012492Z", "ended": "2026-12-31T13:35:48.270901Z", "error": null}], "in_doubt": false}, "write:result": {"status": "failed", "attempts": 1, "rows_in": 1, "rows_out": 0, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:35:48.281990Z", "ended": "2026-12-31T13:35:48.321858Z", "error": "the output does not match \"out.csv\": the target lacks \"id\", \"name\": it has another header, or none. Change the pipeline or the target"}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:35:45.997267Z", "ended": "2026-12-31T13:35:48.349313Z", "round": 1, "revision": 7, "files": {}, "warned": false, "main_input": "rows", "rows_read": 1, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'failed',0,NULL,NULL,0,1.79872414594295215607e+09,0,NULL,NULL,0);
INSERT INTO "runs" VALUES('afe6a71589dc','ad3fcc4f30fd40378dfaf35f872c3ddc',NULL,'contacts','{"kind": "batch", "name": "contacts", "pipeline": "contacts", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "pattern": "acme-*.csv", "read": "new"}}, "outputs": {"file": {"connection": "files", "dataset": "contacts.csv", "mode": "upsert", "key": ["id"]}, "table": {"connection": "crm", "dataset": "contacts", "mode": "upsert", "key": ["id"]}, "log": {"connection": "crm", "dataset": "log", "mode": "append"}}, "rejected": {"connection": "crm", "dataset": "rejected", "mode": "append"}}',1,'f9ee87f2ae44bccd1d30b1affdcf778e1a81997ddcfdea9af94034c8ffccbcd6',NULL,'plant-1','1877dbcad5ec54ff','request',1.79872415935614705086e+09,1.79876735935614705086e+09,1,'{"id": "afe6a71589dc", "status": "succeeded", "error": null, "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 3, "rows_out": 1, "rows_rejected": 2, "rows_filtered": 0, "rejected_by_step": {"contact.has_email": 2}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": 1, "files_passed_over": 0, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 3, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 3}, "mail": {"null_share": 0.0, "distinct_share": 0.666667, "sampled": 3}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [{"step": "contact.has_email", "rule": "mail like ''%_@_%''", "status": "counted", "demand": null, "evaluated": 3, "passed": 1, "failed": 2, "null": 0}], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:36:16.299319Z", "ended": "2026-12-31T13:36:22.149077Z", "error": null}], "in_doubt": false}, "write:rejected": {"status": "succeeded", "attempts": 1, "rows_in": 2, "rows_out": 2, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:23.033140Z", "ended": "2026-12-31T13:36:23.125982Z", "error": null}], "in_doubt": false}, "write:file": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 1, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:23.178035Z", "ended": "2026-12-31T13:36:23.256484Z", "error": null}], "in_doubt": false}, "write:table": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 1, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:23.256609Z", "ended": "2026-12-31T13:36:23.355599Z", "error": null}], "in_doubt": false}, "write:log": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:23.355720Z", "ended": "2026-12-31T13:36:23.447014Z", "error": null}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:35:59.919817Z", "ended": "2026-12-31T13:36:23.526296Z", "round": 1, "revision": 23, "files": {"rows": {"names": ["acme-1.csv"], "count": 1, "notes": []}}, "warned": false, "main_input": "rows", "rows_read": 3, "pass_rate": 0.3333333333333333, "unusual": [], "rows_at_fault": false}',NULL,'succeeded',1,NULL,NULL,0,1.79872415935614705086e+09,0,NULL,'{"source": "acme"}',0);
INSERT INTO "runs" VALUES('f5b78a68b233','ad3fcc4f30fd40378dfaf35f872c3ddc',NULL,'contacts','{"kind": "batch", "name": "contacts", "pipeline": "contacts", "engine": "plant-1", "inputs": {"rows": {"connection": "_mended rows", "dataset": "afe6a71589dc.748e0501cbb1f650.0.parquet", "properties": {"decimal": null}}}, "outputs": {"file": {"connection": "files", "dataset": "contacts.csv", "mode": "upsert", "key": ["id"]}, "table": {"connection": "crm", "dataset": "contacts", "mode": "upsert", "key": ["id"]}, "log": {"connection": "crm", "dataset": "log", "mode": "append"}}, "rejected": {"connection": "crm", "dataset": "rejected", "mode": "append"}, "max_rejected": null}',1,'f9ee87f2ae44bccd1d30b1affdcf778e1a81997ddcfdea9af94034c8ffccbcd6',NULL,'plant-1','1877dbcad5ec54ff','mending',1.79872418510083580017e+09,1.79876738510083580017e+09,1,'{"id": "f5b78a68b233", "status": "succeeded", "error": null, "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 1, "columns": {"_run": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "_node": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "_step": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "_row": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "_reason": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "mail": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [{"step": "contact.has_email", "rule": "mail like ''%_@_%''", "status": "counted", "demand": null, "evaluated": 1, "passed": 1, "failed": 0, "null": 0}], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:36:25.151385Z", "ended": "2026-12-31T13:36:26.860036Z", "error": null}], "in_doubt": false}, "write:rejected": {"status": "succeeded", "attempts": 1, "rows_in": 0, "rows_out": 0, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:27.211472Z", "ended": "2026-12-31T13:36:27.295606Z", "error": null}], "in_doubt": false}, "write:file": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 1, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:27.377870Z", "ended": "2026-12-31T13:36:27.496398Z", "error": null}], "in_doubt": false}, "write:table": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 1, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:27.496697Z", "ended": "2026-12-31T13:36:27.552196Z", "error": null}], "in_doubt": false}, "write:log": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:27.552300Z", "ended": "2026-12-31T13:36:27.722830Z", "error": null}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:36:25.144264Z", "ended": "2026-12-31T13:36:27.836936Z", "round": 1, "revision": 22, "files": {}, "warned": false, "main_input": "rows", "rows_read": 1, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'succeeded',1,NULL,NULL,0,1.79872418510083580017e+09,0,NULL,'{"source": "acme"}',0);
INSERT INTO "runs" VALUES('eac75c9e0fbe','9cada0019e5c443e8a60daf23a64fb6f',NULL,'people','{"kind": "batch", "name": "people", "pipeline": "people", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "people.csv"}, "known": {"connection": "crm", "dataset": "people", "if_missing": "empty"}}, "outputs": {"result": {"connection": "crm", "dataset": "people", "mode": "upsert", "key": ["id"]}}}',1,'4b9686d61a8855c18ea096953e78f317c5c9343dc642dfd39c8a5b3a96d1ab15',NULL,'plant-1','1877dbcad5ec54ff','request',1.79872418800568556786e+09,1.79876738800568556786e+09,1,'{"id": "eac75c9e0fbe", "status": "succeeded", "error": null, "nodes": {"known": {"status": "succeeded", "attempts": 1, "rows_in": 0, "rows_out": 0, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "known", "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:36:28.400524Z", "ended": "2026-12-31T13:36:32.709103Z", "error": null}], "in_doubt": false}, "main": {"status": "succeeded", "attempts": 1, "rows_in": 2, "rows_out": 2, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 2, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 2}, "name": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 2}, "email": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 2}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {"match#1": {"groups": 2, "rows_matched": 0, "largest_group": 1, "doubtful_pairs": 0, "new_ids": 2}}, "reads": ["known"], "history": [{"started": "2026-12-31T13:36:32.752466Z", "ended": "2026-12-31T13:36:49.927654Z", "error": null}], "in_doubt": false}, "write:result": {"status": "succeeded", "attempts": 1, "rows_in": 2, "rows_out": 2, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": 2, "rows_updated": 0, "rows_unchanged": 0, "rows_superseded": 0, "rows_deleted": 0, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:50.158237Z", "ended": "2026-12-31T13:36:50.299763Z", "error": null}], "in_doubt": false}}, "notes": ["step \"match#1\" of \"main\" matched no rows; if some are duplicates, check its columns"], "started": "2026-12-31T13:36:28.350487Z", "ended": "2026-12-31T13:36:50.468268Z", "round": 1, "revision": 12, "files": {}, "warned": false, "main_input": "rows", "rows_read": 2, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'succeeded',1,NULL,NULL,0,1.79872418800568556786e+09,0,NULL,NULL,0);
INSERT INTO "runs" VALUES('cdb17c552879','ea421fc2dd924d4da524d049749b50b3',NULL,'halves','{"kind": "batch", "name": "halves", "pipeline": "halves", "engine": "plant-1", "inputs": {"rows": {"connection": "files", "dataset": "in.csv"}}, "outputs": {"file": {"connection": "files", "dataset": "first.csv", "mode": "append"}, "table": {"connection": "crm", "dataset": "halves", "mode": "append"}}}',1,'368934f4ebeefb79c414f3d53be376f510f876db8e742290b6306343105576b7',NULL,'plant-1','1877dbcad5ec54ff','request',1.79872421057372546196e+09,1.79876741057372546196e+09,1,'{"id": "cdb17c552879", "status": "failed", "error": "\"write:table\" failed: SQLite table \"halves\": CHECK constraint failed: id < 0", "nodes": {"main": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": "rows", "rows_measured": 1, "columns": {"id": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}, "name": {"null_share": 0.0, "distinct_share": 1.0, "sampled": 1}}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": [], "history": [{"started": "2026-12-31T13:36:50.651506Z", "ended": "2026-12-31T13:36:57.113857Z", "error": null}], "in_doubt": false}, "write:file": {"status": "succeeded", "attempts": 1, "rows_in": 1, "rows_out": 1, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:57.999515Z", "ended": "2026-12-31T13:36:58.331464Z", "error": null}], "in_doubt": false}, "write:table": {"status": "failed", "attempts": 1, "rows_in": 1, "rows_out": 0, "rows_rejected": 0, "rows_filtered": 0, "rejected_by_step": {}, "rows_warned": 0, "warned_by_step": {}, "cells_cleared": {}, "cells_kept": {}, "rows_added": 0, "rows_skipped": {}, "files_new": null, "files_passed_over": null, "columns_dropped": [], "columns_lacking": [], "input": null, "rows_measured": 0, "columns": {}, "rows_inserted": null, "rows_updated": null, "rows_unchanged": null, "rows_superseded": null, "rows_deleted": null, "checks": [], "matches": {}, "reads": ["main"], "history": [{"started": "2026-12-31T13:36:58.331582Z", "ended": "2026-12-31T13:36:58.415561Z", "error": "SQLite table \"halves\": CHECK constraint failed: id < 0"}], "in_doubt": false}}, "notes": [], "started": "2026-12-31T13:36:50.644599Z", "ended": "2026-12-31T13:36:58.918514Z", "round": 1, "revision": 13, "files": {}, "warned": false, "main_input": "rows", "rows_read": 1, "pass_rate": 1.0, "unusual": [], "rows_at_fault": false}',NULL,'failed',1,NULL,NULL,0,1.79872421057372546196e+09,1,NULL,'{"part": "first"}',0);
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
INSERT INTO "signing_keys" VALUES('5fba722ba4f1','',1.79872414159303426743e+09,NULL);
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
INSERT INTO "versions" VALUES('colour',1,'bfaf893768acd0f78efa4ae26796a6bdc8a0d197e065dd8d011767302dfc2d69','{"kind": "pipeline", "name": "colour", "inputs": {"rows": {"columns": {"code": "text"}}}, "steps": [{"enrich": {"reference": "colours", "on": ["code"]}}]}',1.79872414403906941414e+09,NULL);
INSERT INTO "versions" VALUES('tidy',1,'094f4a6add67d694ea61f64b709c069de0f918248abc3ea955f893cf2f7d42e5','{"kind": "pipeline", "name": "tidy", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}]}',1.79872414427279901505e+09,NULL);
INSERT INTO "versions" VALUES('tidy',2,'a2ec46541380517f336bef2165504a30a0ccffd4c1e8f65f5bfb038c0de5384a','{"kind": "pipeline", "name": "tidy", "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "steps": [{"trim": {"columns": ["name"]}}, {"change_case": {"columns": ["name"], "to": "upper"}}]}',1.79872414566338300705e+09,NULL);
INSERT INTO "versions" VALUES('contacts',1,'f9ee87f2ae44bccd1d30b1affdcf778e1a81997ddcfdea9af94034c8ffccbcd6','{"kind": "pipeline", "name": "contacts", "parameters": {"source": "text"}, "inputs": {"rows": {"columns": {"id": "integer", "mail": "text"}}}, "nodes": {"main": {"from": "rows", "steps": [{"change_case": {"columns": ["mail"], "to": "lower", "name": "contact.change_case-1"}}, {"check": {"name": "contact.has_email", "rule": "mail like ''%_@_%''"}}, {"derive": {"column": "source", "value": ":source", "name": "derive-2"}}]}}, "outputs": {"file": "main", "table": "main", "log": "main"}}',1.79872415661658644676e+09,'{"kind": "pipeline", "name": "contacts", "parameters": {"source": "text"}, "inputs": {"rows": {"columns": {"id": "integer", "mail": "text"}}}, "nodes": {"main": {"from": "rows", "steps": [{"use": {"rule_set": "contact", "columns": {"email": "mail"}}}, {"derive": {"column": "source", "value": ":source"}}]}}, "outputs": {"file": "main", "table": "main", "log": "main"}}');
INSERT INTO "versions" VALUES('people',1,'4b9686d61a8855c18ea096953e78f317c5c9343dc642dfd39c8a5b3a96d1ab15','{"kind": "pipeline", "name": "people", "inputs": {"rows": {"columns": {"id": "text", "name": "text", "email": "text"}}, "known": {"columns": {"id": "text", "person": "text"}}}, "steps": [{"match": {"columns": ["name", "email"], "row_id": ["id"], "ids": {"from": "known", "column": "person"}}}, {"select": {"columns": ["id", "person"]}}]}',1.79872415665707874298e+09,NULL);
INSERT INTO "versions" VALUES('halves',1,'368934f4ebeefb79c414f3d53be376f510f876db8e742290b6306343105576b7','{"kind": "pipeline", "name": "halves", "parameters": {"part": "text"}, "inputs": {"rows": {"columns": {"id": "integer", "name": "text"}}}, "nodes": {"main": {"from": "rows", "steps": [{"trim": {"columns": ["name"]}}]}}, "outputs": {"file": "main", "table": "main"}}',1.7987241566588139534e+09,NULL);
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
