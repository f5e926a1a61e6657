latmap-push(1)

# NAME

latmap-push - send a recording to ClickHouse or Pyroscope

# SYNOPSIS

*latmap push* [_OPTION_...] _INPUT_ _URL_

# DESCRIPTION

Sends a store each minute of _INPUT_ that it lacks, so it is safe to run again.
*latmap-record*(1) can do the same while it records.

_URL_ is clickhouse://[_USER_@]_HOST_[:_PORT_]/_DATABASE_ or
pyroscope://[_USER_@]_HOST_[:_PORT_], with +https after the scheme for TLS.
latmap makes its tables in ClickHouse. *render*, *report*, *export* and *diff*
take such a URL as their input, and sum the hosts that *--label* selects.

# OPTIONS

; options

# ENVIRONMENT

*LATMAP_PASSWORD_FILE*, *LATMAP_PASSWORD*
	A file with the password, or else the password itself.

*LATMAP_TENANT*
	Pyroscope's tenant.

*SSL_CERT_FILE*
	The authorities to verify the server's certificate with, instead of the
	system's.

# EXAMPLES

```
latmap push latmap.data clickhouse://db/latmap --label zone=eu-1
latmap report clickhouse://db/latmap --label service=nginx
```

# SEE ALSO

*latmap*(1), *latmap-record*(1), *latmap-report*(1)
