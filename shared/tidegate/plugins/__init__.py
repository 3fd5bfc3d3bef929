"""Steps that a site's owner installs, and the settings files that order them."""
