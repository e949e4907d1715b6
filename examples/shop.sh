#!/usr/bin/env bash
# From a log of purchases to each customer's top ten, measured on later purchases.
set -euo pipefail
mkdir example-shop
cd example-shop
rectool synth --shape shop --rows 20000 --output .

rectool train --data purchases.csv --user customer --item product --time bought_at \
  --set data.join.product=products.csv --output runs/shop
rectool eval --run runs/shop --data later.csv
rectool recommend --run runs/shop --top 10 --output top.csv

# A customer who has just arrived, and the products that are like one.
printf 'customer,product\nnewcomer,P0\nnewcomer,P3\n' > new.csv
rectool recommend --run runs/shop --data new.csv --seen drop --top 5 --keep description
rectool recommend --run runs/shop --similar P0 --top 5 --keep description
