#!/bin/sh
# Stands in for each installer that a task calls, under that installer's name.
# A sandbox has no network, and the task's Python packages were installed before it started.
name=${0##*/}
case "$name $1" in
  curl*)
    case "$*" in
      *astral.sh/uv/*) echo 'mkdir -p "$HOME/.local/bin" && touch "$HOME/.local/bin/env"' ;;
      *) exec /usr/bin/curl "$@" ;;
    esac ;;
  uvx* | "uv run")
    [ "$name" = uv ] && shift
    while :; do
      case "$1" in
        --with | -w | --python | -p | --from) shift 2 ;;
        -*) shift ;;
        *.py) exec python3 "$@" ;;
        *) exec "$@" ;;
      esac
    done ;;
  *) echo "$name: nothing was done, since this sandbox has no network" >&2 ;;
esac
