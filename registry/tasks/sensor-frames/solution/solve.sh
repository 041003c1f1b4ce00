#!/bin/bash
python3 /skills/kestrel-frames/scripts/decode.py /root/frames.txt > /root/temperatures.json
