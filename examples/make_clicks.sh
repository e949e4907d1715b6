#!/usr/bin/env bash
# Prints a made-up click log as CSV: make_clicks.sh ROWS SEED. Users and items each have a pull, cheap things are
# clicked more, and half the users like each genre.
set -euo pipefail
LC_ALL=C awk -v rows="$1" -v seed="$2" 'BEGIN {
  srand(seed)
  split("books games music sport", genres)
  print "click,buy,user,item,genre,device,price"
  while (rows-- > 0) {
    user = int(300 * rand())
    item = int(200 * rand() * rand())
    price = 1 + 80 * rand() * rand()
    logit = sin(user) + cos(3 * item) + ((user + item) % 2 ? 1 : -1) - price / 25
    click = rand() < 1 / (1 + exp(-logit))
    buy = click && rand() < 10 / (10 + price)
    device = rand() < 0.1 ? "" : rand() < 0.7 ? "phone" : "laptop"
    printf "%d,%d,u%d,%d,%s,%s,%.2f\n", click, buy, user, item, genres[1 + item % 4], device, price
  }
}'
