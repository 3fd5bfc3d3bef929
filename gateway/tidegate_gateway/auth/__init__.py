"""Who is who: the certificate authority and the issuer of tokens."""
