"""GAUGE's equations, node by node, with frames as columns. It reads a model's weights and none of its code."""

import torch
from torch.nn import functional as F


def qr(M):
    columns = []
    for v in M.T:
        v = v - sum((q @ v) * q for q in columns)
        columns.append(v / v.norm())
    return torch.stack(columns, dim=1)


def reference(model, options, x, adjacency):
    """The embeddings, the last frames, the Dirichlet loss, and the node errors."""
    weights = dict(model.named_parameters())
    N = [row.nonzero()[:, 0].tolist() for row in adjacency]
    act, act_s, nodes = getattr(F, options.activation), getattr(F, options.scorer_activation), range(len(x))

    def linear(name, v):
        return weights[f"{name}.weight"] @ v + weights.get(f"{name}.bias", 0)

    def norm(name, v):
        standard = (v - v.mean()) / (v.var(correction=0) + 1e-5).sqrt()
        return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def feed(name, v, hidden):
        v = norm(f"{name}.norm", v)
        for k in range(hidden):
            v = act(linear(f"{name}.linears.{k}", v))
        return linear(f"{name}.linears.{hidden}", v)

    def score(name, h, z_j, z_i, u_j, u_i):
        a, c = weights[f"{name}.weight"], weights[f"{name}.bias"]
        if options.scorer == "raw":
            return torch.cat([a[h], a[len(c) + h]]) @ torch.cat([z_j, z_i]) + c[h]
        v = torch.cat(a[h].chunk(2), dim=1) @ torch.cat([u_j[h], u_i[h]]) + c[h]
        for k in range(options.scorer_depth):
            v = act_s(v) @ weights[f"{name}.weights.{k}"][h] + weights[f"{name}.biases.{k}"][h, 0]
        return v[0]

    def frame(name, i, z, u):
        senders, heads = N[i] or [i], range(options.frame_rank)
        s = [torch.stack([score(f"{name}.scorer", h, z[j], z[i], u[j], u[i]) for h in heads]) for j in senders]
        alpha = (act_s(torch.stack(s)) / options.tau).softmax(dim=1)
        m = [z[i] - alpha[:, h] @ torch.stack([u[j][h] for j in senders]) / alpha[:, h].sum() for h in heads]
        return qr(torch.stack([norm(f"{name}.norm", feed(f"{name}.feed", v, 1)) for v in m], dim=1))

    def flatten(i, Q):
        identity = torch.eye(options.frame_rank)
        g = torch.stack([-(identity - Q[i].T @ Q[j]).trace() / options.tau for j in N[i]]).softmax(0)
        return qr((1 - options.gamma) * Q[i] + options.gamma * sum(w * Q[j] for w, j in zip(g, N[i], strict=True)))

    z = first = [norm("encode.2", linear("encode.1", v)) for v in x]
    for layer in (f"layers.{t}" for t in range(options.depth)):
        u = [linear(f"{layer}.frames.paths", v) for v in z]
        Q = [frame(f"{layer}.frames", i, z, u) for i in nodes]
        for _ in range(options.gated_steps):
            Q = [flatten(i, Q) if N[i] else Q[i] for i in nodes]
        sent = [linear(f"{layer}.linear", Q[j] @ Q[j].T @ z[j]) for j in nodes]
        kept = [feed(f"{layer}.residual", v, options.residual_depth) if options.residual else 0 * v for v in z]
        z = [sum(sent[j] / len(N[i]) for j in N[i]) + kept[i] for i in nodes]

    t = [F.normalize(Q[i].T @ first[i].detach(), dim=0) for i in nodes]
    p = [F.normalize(Q[i].T @ z[i], dim=0) for i in nodes]
    total = {i: sum(p[j] for j in N[i]) for i in nodes if N[i]}
    heard = {i: v if options.reduction == "sum" else v / len(N[i]) for i, v in total.items()}
    loss = torch.stack([(t[i] - v).square().sum() for i, v in heard.items()]).mean()
    errors = torch.stack([(p[i] - v / len(N[i])).square().sum() for i, v in total.items()])
    return torch.stack(z), torch.stack(Q), loss, errors
