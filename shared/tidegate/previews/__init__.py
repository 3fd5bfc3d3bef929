"""What a site shows of its data and its engines: datasets, samples, profiles, step previews and SQL."""
