"""Steps that a site's owner installs."""
