"""The kill gate. Read `pipeline` for a request's whole way, and `checks` for what can stop it."""
