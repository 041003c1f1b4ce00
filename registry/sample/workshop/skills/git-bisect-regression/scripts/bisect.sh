#!/bin/sh
# Usage: bisect.sh GOOD BAD CHECK
set -eu
git bisect start "$2" "$1"
trap 'git bisect reset' EXIT
git bisect run "$3"
