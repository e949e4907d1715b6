# Two tasks over one trunk. A purchase needs a click, so its probability is the product of two.
data:
  label: [click, buy]
  sparse: [user, item, genre, device]
  dense:
    price: {transform: log1p}
model:
  type: graph
  layers:
    vectors: {type: embedding, dim: 8, init_std: 0.1}
    trunk: {type: linear, input: [vectors, price], units: [64, 32], activation: relu}
    click_logit: {type: linear, input: trunk, units: 1}
    clicked: {type: sigmoid, input: click_logit}
    bought_if_clicked: {type: linear, input: trunk, units: 1, activation: sigmoid}
    bought: {type: multiply, input: [clicked, bought_if_clicked]}
    click_head: {type: head, input: click_logit, label: click}
    buy_head: {type: head, input: bought, label: buy, from: probability, weight: 2}
train:
  monitor: buy.auc
eval:
  metrics: [auc, calibration]
