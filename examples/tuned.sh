#!/bin/sh
# The sheaf networks that `cocycle compare --tune` chose on validation data, each below the search that found it.
# Arguments, such as --root DIR, go to every command.
set -e
export OMP_NUM_THREADS=1  # as in the searches

# cocycle compare planetoid:Cora --models nsp,gcn,belief,unigcnii,mlp --tune 20
cocycle train planetoid:Cora --model nsp --runs 10 --set maps=diagonal --set stalk=3 --set second_linear=true \
    --set lr=0.0083 --set weight_decay=0.00097 --set dropout=0.19 --set input_dropout=0.83 --set step=0.65 \
    --set input_decay=0.0 --set depth=5 --set width=64 "$@"

# cocycle compare actor --models nsd,nsp,gcn,belief,unigcnii,mlp --tune 12
cocycle train actor --model nsd --runs 10 --set maps=general --set stalk=2 --set second_linear=true --set lr=0.0037 \
    --set weight_decay=0.00077 --set dropout=0.39 --set input_dropout=0.5 --set step=0.64 --set input_decay=0.0038 \
    --set depth=5 --set width=32 "$@"

# cocycle compare webkb:Texas --models nsd,nsp,gcn,belief,unigcnii,mlp --tune 30
cocycle train webkb:Texas --model nsd --runs 10 --set maps=orthogonal --set stalk=4 --set second_linear=true \
    --set lr=0.0074 --set weight_decay=0.0068 --set dropout=0.42 --set input_dropout=0.16 --set step=0.86 \
    --set input_decay=0.15 --set depth=3 --set width=32 "$@"

# cocycle compare webkb:Wisconsin --models nsd,nsp,gcn,belief,unigcnii,mlp --tune 30
cocycle train webkb:Wisconsin --model nsd --runs 10 --set maps=diagonal --set stalk=2 --set second_linear=true \
    --set lr=0.01 --set weight_decay=0.0042 --set dropout=0.17 --set input_dropout=0.76 --set step=0.52 \
    --set input_decay=0.15 --set depth=5 --set width=64 "$@"

# cocycle compare heterophilous:Minesweeper --models nsd,gcn,belief --tune 20 --epochs 500 --set nsd.maps=diagonal
cocycle train heterophilous:Minesweeper --model nsd --runs 10 --set stalk=3 --set second_linear=false --set lr=0.028 \
    --set weight_decay=2.1e-07 --set dropout=0.12 --set step=0.85 --set depth=8 --set width=64 --set maps=diagonal \
    --set epochs=500 "$@"

# cocycle compare heterophilous:Tolokers --models nsp,gcn --tune 5 --runs 3 --epochs 400 --set nsp.maps=diagonal --set width=32
cocycle train heterophilous:Tolokers --model nsp --runs 3 --set stalk=2 --set second_linear=false --set lr=0.0031 \
    --set weight_decay=2.2e-07 --set dropout=0.15 --set step=0.59 --set depth=7 --set width=32 --set maps=diagonal \
    --set epochs=400 "$@"
