#!/bin/sh
# Prints the man page: the template, with each command's help in place of the line @COMMANDS@.
# Usage: manual.sh TEMPLATE FXCC
set -eu
template=$1 fxcc=$2
release=$("$fxcc" --version)

sed -e '/^@COMMANDS@$/,$d' -e "s/@RELEASE@/$release/" "$template"
for command in $("$fxcc" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p'); do
    "$fxcc" "$command" --help | sed -E \
        -e '/^(Options:|GRAPH is a file.*|  -h, --help.*)?$/d' \
        -e 's/\\/\\e/g; s/-/\\-/g' \
        -e "s/^[.']/\\\\\\&&/" \
        -e 's/^Usage: (.*)/.SS "\1"/' \
        -e 's/^  ((\\-[a-z], )?[^ ]+)( [A-Z][^ ]*| sm_[^ ]*)? +/.TP\n\\fB\1\\fI\3\\fR\n/'
done
sed '1,/^@COMMANDS@$/d' "$template"
