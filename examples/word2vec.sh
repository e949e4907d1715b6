#!/usr/bin/env bash
# Word vectors from a made-up text, scored on its analogies, and exported for gensim.
set -euo pipefail
mkdir example-word2vec
cd example-word2vec
rectool synth --shape text --rows 30000 --output words

rectool train --model word2vec --data words/text.txt --set model.embedding_dim=32 train.epochs=3 --output runs/words
rectool eval --run runs/words --questions words/questions.txt
rectool export --run runs/words --format word2vec --output words.bin
