"""How a site decides whether a run configuration can run there, with its connections and plug-ins."""
