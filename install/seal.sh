#!/bin/sh
# Makes a static library that defines only the public names, so that none can clash with a host's.
# Usage: seal.sh ARCHIVE OUTPUT OBJCOPY AR LIBRARIES COMPILER...
set -eu
archive=$1 output=$2 objcopy=$3 ar=$4 libraries=$5
shift 5

# A name can be made local only once every reference to it is in the same object.
object=${output%.a}.o
"$@" -r -nostdlib -o "$object" -Wl,--whole-archive "$archive" -Wl,--no-whole-archive $libraries
# This does as --wrap would, which crashes a partial link.
"$objcopy" --redefine-sym stdin=__wrap_stdin --redefine-sym stdout=__wrap_stdout \
    --redefine-sym stderr=__wrap_stderr "$object" "$object.in"
"$@" -r -nostdlib -o "$object" "$object.in"
"$objcopy" --wildcard --keep-global-symbol='fxcc_*' "$object"
rm -f "$output"
"$ar" rcsD "$output" "$object"
rm "$object" "$object.in"
