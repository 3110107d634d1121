#!/bin/sh
# Prints C that defines NAME as the text of the files, so that device code can be kept as real files.
# Usage: embed.sh NAME FILE...
set -eu
name=$1
shift
echo "const char ${name}[] ="
for file in "$@"; do
    sed -e 's/\\/\\\\/g' -e 's/"/\\"/g' -e 's/?/\\?/g' -e 's/.*/    "&\\n"/' "$file"
    printf '%s\n' '    "\n"'
done
echo '    "";'
