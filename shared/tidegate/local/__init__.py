"""What `tidegate.api` needs to run a pipeline on files, with no gateway and no site."""
