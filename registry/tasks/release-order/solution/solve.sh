#!/bin/bash
for version in $(cut -d- -f1 /root/tags.txt | sort -uV); do
  for suffix in -oak -elm "" -ash; do grep -Fx -- "$version$suffix" /root/tags.txt; done
done > /root/ordered.txt
