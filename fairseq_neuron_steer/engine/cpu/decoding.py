"""One worker's sentences in decoding. Each has a slot and is at a step of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from fairseq_neuron_steer.engine.cpu import layout
from fairseq_neuron_steer.engine.cpu.forward import Cache, Context, Forward, stored
from fairseq_neuron_steer.engine.cpu.jobs import BeamRules, Job
from fairseq_neuron_steer.engine.cpu.layout import GROUPS, WIDEST_BEAM
from fairseq_neuron_steer.engine.cpu.matrices import rows_of
from fairseq_neuron_steer.engine.cpu.program import Program, Team, run_once, stride, zeros
from fairseq_neuron_steer.engine.cpu.weights import Decoder
from fairseq_neuron_steer.engine.requests import Hypothesis, Result

# Enough rows that products, not memory, set the pace; more would only fill the cache.
ROWS, SLOTS = 120, 48
_SOURCE_TOKENS = 1500
_FIRST_NODES = 8192
# Without it, the same part of every node would fall into the same sets of the processor's caches.
_SKEW = 96


class Decoding:
    """Nodes are numbers from one stack of free ones. The lowest are used again first, so the cache stays small."""

    def __init__(self, decoders: Sequence[Decoder], longest: int, output_scales: Sequence[float]) -> None:
        """`output_scales` are what each member's last norm has been multiplied by."""
        self._decoders, self._longest, self._output_scales = decoders, longest, output_scales
        self.jobs: dict[int, Job] = {}
        self._slots = zeros(SLOTS, layout.SLOT_FIELDS, dtype=np.int32)
        self._beams, self._finished = zeros(2, SLOTS, WIDEST_BEAM, dtype=np.int32)
        self._temperatures, self._penalties = zeros(2, SLOTS)
        self._sources = zeros(SLOTS, longest, dtype=np.int32)
        self._slot_of_row, self._node_of_row = zeros(2, ROWS, dtype=np.int32)
        self._attention = zeros(len(decoders), ROWS, longest)
        # What some jobs want to know of the step that read each node.
        self._seen_at: dict[int, dict[str, np.ndarray]] = {}
        self._states_at: dict[int, torch.Tensor] = {}
        self._nodes, self._scores = zeros(0, layout.NODE_FIELDS, dtype=np.int32), zeros(0)
        self._caches = [zeros(0, decoder.cached_width + _SKEW, dtype=decoder.cached_type) for decoder in decoders]
        self._free = zeros(1, dtype=np.int32)
        self._grow(_FIRST_NODES)

    @property
    def rows(self) -> int:
        return sum(job.rows for job in self.jobs.values())

    @property
    def free_slots(self) -> int:
        """Long sentences take the room of several, so that the cache's size does not depend on the text."""
        return SLOTS - len(self.jobs) if sum(job.length for job in self.jobs.values()) < _SOURCE_TOKENS else 0

    def take_nodes(self, count: int) -> np.ndarray:
        self._reserve(count)
        self._free[0] -= count
        nodes = self._free[self._free[0] + 1 : self._free[0] + 1 + count][::-1].copy()
        self._nodes[nodes], self._scores[nodes] = (-1, 0, 1), 0
        return nodes

    def store_source(self, member: int, encoded: Forward, nodes: np.ndarray, team: Team) -> None:
        """Put the keys and values of the encoder's rows into these nodes."""
        decoder, cache, program = self._decoders[member], self._caches[member], Program()
        if len(self._projected[member]) < len(encoded.states):
            self._projected[member] = rows_of(len(encoded.states), decoder.cached_width)
        projected, program.rows[0] = self._projected[member], len(nodes)
        decoder.source_keys_and_values.multiply(program, encoded.states, projected, encoded.scratch)
        program.call("scatter", projected, stride(projected), decoder.cached_width, nodes, *stored(cache))
        program.run(team)

    def admit(self, job: Job, source: np.ndarray) -> None:
        rules, slot = job.rules, next(slot for slot in range(SLOTS) if slot not in self.jobs)
        assert rules is not None
        self.jobs[slot], (root,) = job, self.take_nodes(1)
        first_input = self._decoders[0].first_input
        self._nodes[root, layout.TOKEN], self._beams[slot, 0] = (
            rules.start if first_input is None else first_input,
            root,
        )
        self._sources[slot, : len(source)] = source
        self._temperatures[slot], self._penalties[slot] = rules.temperature, rules.unknown_penalty
        fields = self._slots[slot]
        fields[:] = 0
        fields[[layout.BEAM, layout.LIVE, layout.EOS, layout.SOURCE_LENGTH]] = rules.beam, 1, rules.eos, len(source)
        fields[[layout.MIN_LENGTH, layout.MAX_LENGTH, layout.FORCED]] = rules.min_length, rules.max_length, -1

    def step(self, team: Team) -> None:
        """Add a token to every hypothesis, and settle the jobs that are done."""
        self._reserve(2 * ROWS)
        watched = []
        for slot, job in self.jobs.items():
            if job.rules and job.rules.prefix:
                step = self._slots[slot, layout.STEP]
                self._slots[slot, layout.FORCED] = job.rules.prefix[step] if step < len(job.rules.prefix) else -1
            if job.rules and (job.rules.attend or job.rules.alternatives):
                watched.append(slot)
        self._run(team)
        for row, slot in enumerate(self._slot_of_row[: self._program.rows[0]].tolist() if watched else ()):
            if slot in watched:
                self._seen_at[self._node_of_row[row]] = self._seen(row, slot)
        live = self._slots[:, layout.LIVE].tolist()
        for slot, job in [(slot, job) for slot, job in self.jobs.items() if not live[slot] or job.is_abandoned]:
            if not live[slot]:
                job.settle(lambda slot=slot: self._result(slot))  # type: ignore[misc]
            fields = self._slots[slot]
            held = self._beams[slot, : live[slot]], self._finished[slot, : fields[layout.FINISHED]]
            self.release(np.concatenate([*held, self._sources[slot, : fields[layout.SOURCE_LENGTH]]]))
            fields[layout.LIVE] = 0
            del self.jobs[slot]
        if not self.jobs:
            self._states_at.clear()

    def _run(self, team: Team) -> None:
        tapped = [(job, slot) for slot, job in self.jobs.items() if job.decoder_interventions]
        if not tapped:
            self._program.run(team)
            return
        # Rows are the live beams, slot after slot.
        edges = [0, *self._slots[:, layout.LIVE].cumsum().tolist()]
        spans = [(job, slice(edges[slot], edges[slot + 1])) for job, slot in tapped]
        visits = Counter[tuple[str, int]]()

        def visit(site: str, layer: int, values: np.ndarray) -> None:
            member = visits[site, layer]
            visits[site, layer] += 1
            scale = self._output_scales[member] if site == "decoder-final" else 1.0
            for job, span in spans:
                job.intervene(job.decoder_interventions[member], site, layer, values[span, None], scale)

        sites = {site for job, _ in tapped for each in job.decoder_interventions for site in each.sites}
        self._program.run(team, sites, visit)
        for job, span in spans:
            if job.tape and not job.future.done():
                for node, states in zip(self._node_of_row[span].tolist(), job.tape.take(), strict=True):
                    self._states_at[node] = states.clone()

    def _seen(self, row: int, slot: int) -> dict[str, np.ndarray]:
        rules, seen = self.jobs[slot].rules, {}
        if rules and rules.attend:
            seen["attention"] = self._attention[:, row, : self._slots[slot, layout.SOURCE_LENGTH]].mean(axis=0)
        if rules and rules.alternatives:
            ids, logits, count, normaliser = (values[row] for values in self._shortlists[0])
            scores = np.where(np.arange(GROUPS) < count, logits / np.float32(rules.temperature) - normaliser, -np.inf)
            best = np.argsort(-scores)[: rules.alternatives]
            seen["alternatives"], seen["alternative_scores"] = (
                ids[best].astype(np.int64),
                scores[best].astype(np.float32),
            )
        return seen

    def release(self, nodes: np.ndarray) -> None:
        run_once(Team(), "release", len(nodes), nodes, self._nodes, self._free)

    def _result(self, slot: int) -> Result:
        job = self.jobs[slot]
        assert job.rules is not None
        ends = self._finished[slot, : self._slots[slot, layout.FINISHED]].tolist()
        if not ends:
            # No token had a finite score.
            job.overflowed.add(0)
            return job.result()
        found = ((self._hypothesis(path, job.rules), path) for path in map(self._path, ends))
        hypotheses, (best, *_) = zip(*sorted(found, key=lambda each: -each[0]["score"].item()), strict=True)
        is_cut = len(hypotheses[0]["tokens"]) > job.rules.max_length
        states = torch.cat([self._states_at[node] for node in best[:-1]]) if job.tape else None
        return job.result(states, hypotheses=list(hypotheses), cut_off=job.rules.max_length if is_cut else None)

    def _path(self, end: int) -> list[int]:
        path, parent_of = [end], self._nodes[:, layout.PARENT].item
        while (parent := parent_of(path[-1])) >= 0:
            path.append(parent)
        return path[::-1]

    def _hypothesis(self, path: list[int], rules: BeamRules) -> Hypothesis:
        scores, nothing = self._scores[path], torch.empty(0)
        steps = [self._seen_at[node] for node in path[:-1]] if rules.attend or rules.alternatives else [{}]
        return {
            "tokens": torch.from_numpy(self._nodes[path[1:], layout.TOKEN].astype(np.int64)),
            "score": torch.tensor(scores[-1] / (len(path) - 1) ** rules.length_penalty, dtype=torch.float32),
            "positional_scores": torch.from_numpy(scores[1:] - scores[:-1]),
            "attention": nothing,
            "alignment": nothing,
            **{key: torch.from_numpy(np.stack([step[key] for step in steps], axis=1)) for key in steps[0]},
        }

    def _reserve(self, count: int) -> None:
        if self._free[0] < count:
            self._grow(2 * len(self._nodes) + count)

    def _grow(self, size: int) -> None:
        def grown(old: np.ndarray) -> np.ndarray:
            new = zeros(size, *old.shape[1:], dtype=old.dtype)
            new[: len(old)] = old
            return new

        stack = np.concatenate([np.arange(size - 1, len(self._nodes) - 1, -1), self._free[1 : self._free[0] + 1]])
        self._free = zeros(size + 1, dtype=np.int32)
        self._free[0], self._free[1 : len(stack) + 1] = len(stack), stack
        self._nodes, self._scores, self._caches = (
            grown(self._nodes),
            grown(self._scores),
            list(map(grown, self._caches)),
        )
        self._projected = [zeros(0, 0) for _ in self._decoders]
        self._program = self._step_program()

    def _step_program(self) -> Program:
        program, longest = Program(), self._longest
        tokens, steps, ancestor_counts, source_starts, source_counts = zeros(5, ROWS, dtype=np.int32)
        ancestors, starts = zeros(ROWS, longest, dtype=np.int32), np.arange(ROWS, dtype=np.int32) * longest
        own = Context(ancestors, starts, ancestor_counts, self._slot_of_row)
        source = Context(self._sources, source_starts, source_counts, self._slot_of_row)
        rows = program.rows, self._slot_of_row, self._node_of_row, tokens, steps
        contexts = own.places, own.counts, source.starts, source.counts
        program.call("begin_step", self._slots, SLOTS, self._beams, self._nodes, longest, *rows, *contexts)
        members = zeros(len(self._decoders), layout.MEMBER_FIELDS, dtype=np.int64)
        vocabulary = len(self._decoders[0].output.bias)
        self._shortlists: list[tuple[np.ndarray, ...]] = []
        estimates = rows_of(ROWS, vocabulary)
        for decoder, values, attention, member in zip(
            self._decoders, self._caches, self._attention, members, strict=True
        ):
            cache = Cache(values, self._node_of_row, source, attention)
            forward, output = Forward(program, decoder, tokens, steps, own, longest, cache), decoder.output
            output.multiply(program, forward.states, estimates, forward.scratch)
            listed = zeros(ROWS, GROUPS, dtype=np.int32), zeros(ROWS, GROUPS), zeros(ROWS, dtype=np.int32), zeros(ROWS)
            self._shortlists.append(listed)
            member[:] = program.words(
                forward.states, stride(forward.states), decoder.width, output.weight, output.bias, *listed
            )
            by_slot = self._slot_of_row, self._slots, self._temperatures
            program.call("shortlist", member, estimates, stride(estimates), vocabulary, output.mean, *by_slot)
        slots = self._slots, SLOTS, self._beams, self._finished, self._temperatures, self._penalties
        tree = self._nodes, self._scores, self._free, self._node_of_row
        ranked = zeros(2 * WIDEST_BEAM, 2, dtype=np.int32), zeros(2 * WIDEST_BEAM)
        program.call(
            "advance", *slots, *tree, members, len(members), self._decoders[0].pad, self._decoders[0].unk, *ranked
        )
        return program
