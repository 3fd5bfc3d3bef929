"""A site's deployed services: how they start, read a request, look rows up and answer."""
