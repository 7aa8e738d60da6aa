"""Accounts that LDAP or OIDC vouches for."""
