#!/bin/sh
# embed.sh NAME FILE...: prints C that defines NAME as the files' bytes, with a NUL after them,
# and NAME_size as their number.
set -eu
name=$1
shift
echo "extern const unsigned char ${name}[];"
echo "const unsigned char ${name}[] = {"
od -An -v -tu1 "$@" | sed 's/[0-9][0-9]*/&,/g'
echo "0};"
echo "extern const unsigned long ${name}_size;"
echo "const unsigned long ${name}_size = sizeof(${name}) - 1;"
