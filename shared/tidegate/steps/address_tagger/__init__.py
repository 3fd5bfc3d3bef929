"""Labels the words of an address as the tagger of `usaddress` does, but sooner."""
