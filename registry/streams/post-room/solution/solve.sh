#!/bin/bash
load() {
  ids=$(tail -n +2 "/root/data/van-$2.csv" | sort -t, -k2,2gr | sed 's/\(.*\),.*/"\1"/' | paste -sd,)
  echo "{\"parcels\": [$ids]}" > "/app/task_$1_output.json"
}
load 007 1
load 008 2
load 014 3
