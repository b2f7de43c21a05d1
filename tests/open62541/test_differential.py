"""One random sequence of services, writes and events, given to an ordinary and to a durable subscription.

They must agree, except as docs/differences.md says. Nothing here depends on timing: items sample at each write, and a
client publishes only to fetch everything. DURAQ_SEED=N runs one seed, and DURAQ_SOAK=1 runs many.
"""

import asyncio
import os
import signal
from collections import Counter
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum

from asyncua import ua
from choices import SOURCES, VARIABLES, Attribute, Choices, Trigger
from rig import Case, Mode, Times
from subscriber import HANDLES_PER_ITEM, OVERFLOW_EVENT, Subscriber

STEPS = 80
MOST_ITEMS = 8
# Of those that subscription_settings() chooses.
LONGEST_PUBLISHING_INTERVAL_S = 0.003
ORDINARY_QUEUE_LIMIT = 100


@dataclass
class Item:
    """What the test must remember in order to allow for the intended differences."""

    target: ua.ReadValueId
    mode: Mode
    times: Times
    parameters: ua.MonitoringParameters
    has_links: bool = False
    modified_times: Times | None = None
    has_only_sampled: bool = False
    has_discarded_newest: bool = False

    @property
    def is_event(self):
        return self.target.AttributeId == Attribute.EventNotifier

    def note_settings(self):
        self.has_only_sampled |= self.mode == Mode.Sampling
        self.has_discarded_newest |= not self.parameters.DiscardOldest


def brief(value):
    """asyncua's own text for one request fills a screen."""
    match value:
        case ua.NodeId():
            return str(value.Identifier)
        case ua.StatusCode() | Enum():
            return value.name
        case ua.Variant():
            return brief(value.Value)
        case ua.SimpleAttributeOperand():
            return value.BrowsePath[0].Name
        case list() | tuple():
            return f"[{' '.join(map(brief, value))}]"
        case _ if is_dataclass(value):
            parts = [getattr(value, one.name) for one in fields(value) if one.repr]
            return f"({' '.join(brief(part) for part in parts if part is not None)})"
    return str(value)


def without_marks(notifications):
    return [
        one._replace(overflow=False) if isinstance(one, tuple) else one
        for one in notifications
        if one != OVERFLOW_EVENT
    ]


def comparable(item, ordinary, durable):
    """Takes the intended differences out of one item's notifications."""
    if item.modified_times is not None and not item.is_event:
        wanted = item.modified_times in (Times.Server, Times.Both)
        assert all(one.has_server_time == wanted for one in durable), durable
        assert item.modified_times in (Times.Source, Times.Both) or all(one.source_time is None for one in durable)
        ordinary, durable = (
            [one._replace(source_time=None, has_server_time=None) for one in side] for side in (ordinary, durable)
        )
    if item.mode == Mode.Sampling:
        # A trigger releases the whole queue, where open62541 releases only the newest.
        return without_marks(ordinary), without_marks(durable)[-1:]
    if item.is_event and (item.has_only_sampled or item.has_discarded_newest):
        lost = [OVERFLOW_EVENT in side for side in (ordinary, durable)]
        assert lost[0] == lost[1] or (item.has_only_sampled and lost[1]), (ordinary, durable)
        return without_marks(ordinary), without_marks(durable)
    if item.has_only_sampled:
        # open62541 does not mark what it discards in Sampling mode.
        assert all(ours.overflow >= theirs.overflow for theirs, ours in zip(ordinary, durable, strict=False)), durable
        return without_marks(ordinary), without_marks(durable)
    return ordinary, durable


class Run:
    """Each step_ method makes one random choice, and gives it to both sides."""

    def __init__(self, case, seed, ordinary_server, durable_server):
        self.case = case
        self.random = Choices(seed)
        self.ordinary = Subscriber(case, ordinary_server, durable=False)
        self.durable = Subscriber(case, durable_server, durable=True)
        self.restarts = ordinary_server is not durable_server
        # For one publishing interval after a trigger, open62541 also reports a linked item's next value. So runs with
        # links let that time pass after each step, and never sample both ends of a link in one step.
        self.triggering = seed % 3 == 0
        self.publishing = True
        self.away = False
        self.writers = {}
        self.node_contents = {}
        self.items = {}
        self.last_item = 0
        self.history = []
        self.seen = Counter()

    async def both(self, method, *arguments):
        self.history.append((method, *arguments))
        return [await getattr(side, method)(*arguments) for side in (self.ordinary, self.durable)]

    async def agree(self, method, *arguments):
        ordinary, durable = await self.both(method, *arguments)
        self.case.assertEqual(ordinary, durable)
        return ordinary

    async def play(self):
        for side in (self.ordinary, self.durable):
            self.writers[side.server] = self.writers.get(side.server) or await side.connect("carol")
        choose = self.random
        for make in (choose.value_write, choose.range_write, choose.description_write):
            await self.write([make(name) for name in VARIABLES])
        await self.agree("subscribe", choose.subscription_settings())
        for _ in range(STEPS):
            weights = self.weights()
            (step,) = choose.choices(list(weights), weights.values())
            await getattr(self, f"step_{step}")()
            if self.triggering:
                await asyncio.sleep(2 * LONGEST_PUBLISHING_INTERVAL_S)
                if step in ("write", "raise") and self.may_restart() and choose.chance(0.1):
                    await self.restart([])
                await self.step_drain()
        if self.away:
            await self.step_transfer()
        await self.agree("set_publishing", True)
        self.publishing = True
        await self.step_drain()
        await self.agree("set_mode", list(self.items), Mode.Reporting)
        self.note_mode(self.items, Mode.Reporting)
        await self.step_drain()
        await self.step_diagnostics()
        await self.agree("delete")
        for writer in self.writers.values():
            await writer.close()

    def may_restart(self):
        """After a restart, a triggering item fires its links again if it has anything queued."""
        return self.restarts and not any(item.has_links and item.mode == Mode.Sampling for item in self.items.values())

    def weights(self):
        plant = {"write": 30, "write_attribute": 5, "raise": 10, "restart": 3 * self.may_restart()}
        if self.away:
            return plant | {"transfer": 15}
        services = {"create": 25 if len(self.items) < MOST_ITEMS // 2 else 5 * (len(self.items) < MOST_ITEMS)}
        services |= {"modify": 10, "mode": 8, "delete": 1, "limits": 1, "modify_subscription": 2, "drain": 8}
        services |= {"republish": 3, "resend": 3, "list": 1, "diagnostics": 3}
        services |= {"transfer": 2, "transfer_to_itself": 1, "reactivate": 1, "intrude": 0.5}
        return plant | services | ({"link": 12} if self.triggering else {"publishing": 2, "leave": 1})

    def any_item(self):
        """Now and then one that was refused or deleted, or never asked for."""
        if self.items and self.random.chance(0.92):
            return self.random.choice(list(self.items))
        return self.random.randint(0, self.last_item)

    def some_items(self, most=3):
        return [self.any_item() for _ in self.random.some([None], most)]

    async def write(self, writes):
        self.history.append(("write", *writes))
        self.node_contents |= {(one.NodeId, one.AttributeId): one for one in writes}
        for writer in self.writers.values():
            await writer.write_all(writes)

    async def step_write(self):
        name = self.random.choice(VARIABLES)
        await self.write([self.random.value_write(name) for _ in range(self.random.choice([1, 1, 2, 4, 7]))])

    def attribute_write(self):
        choose = self.random
        return choose.choice([choose.range_write, choose.description_write])(choose.choice(VARIABLES))

    async def step_write_attribute(self):
        await self.write([self.attribute_write()])

    async def step_raise(self):
        source = self.random.choice(SOURCES)
        events = [self.random.event() for _ in range(self.random.choice([1, 2, 5]))]
        self.history.append(("raise", source, *events))
        for writer in self.writers.values():
            await writer.raise_events(source, *events)

    async def step_restart(self):
        changed = [self.random.value_write(self.random.choice(VARIABLES)), self.attribute_write()]
        await self.restart(self.random.sample(changed, self.random.randint(0, 1 if self.triggering else 2)))

    async def restart(self, changed):
        """To an item a restart is one more sample, so the ordinary server has all its nodes written again."""
        how = self.random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
        await self.both("restart_counting")
        self.history.append(("restart", how, *changed))
        self.node_contents |= {(one.NodeId, one.AttributeId): one for one in changed}
        server = self.durable.server
        server.stop(how)
        server.start(*server.holding(self.node_contents.values()))
        self.durable.session, self.writers[server] = None, await self.durable.connect("carol")
        await self.writers[self.ordinary.server].write_all(self.node_contents.values())
        self.away = True
        self.seen["restarts"] += 1
        if self.triggering:
            await asyncio.sleep(2 * LONGEST_PUBLISHING_INTERVAL_S)
            await self.step_transfer(initial=False)

    async def step_leave(self):
        await self.both("leave")
        self.away = True

    async def step_transfer(self, initial=None):
        initial = self.random.chance(0.5) if initial is None else initial
        self.case.assertEqual(await self.agree("transfer_to_new_session", initial), "Good")
        self.away = False

    async def step_transfer_to_itself(self):
        await self.agree("transfer_to_itself", self.random.chance(0.5))

    async def step_reactivate(self):
        await self.both("reactivate", self.random.chance(0.5))

    async def step_intrude(self):
        await self.agree("intrude", self.any_item())

    def parameters(self, handle, target, times, creating):
        choose = self.random
        triggers = [Trigger.StatusValue] * 2
        # open62541 sends no first value of another attribute under this trigger, once the item has been disabled.
        triggers += [Trigger.Status] * (target.AttributeId == Attribute.Value)
        # It compares source timestamps only if the client asks for them.
        triggers += [Trigger.StatusValueTimestamp] * (times in (Times.Source, Times.Both))
        is_event = target.AttributeId == Attribute.EventNotifier
        # ModifyMonitoredItems does not check a where clause, and open62541 cannot evaluate a malformed one.
        wants_events = is_event != choose.chance(0.03)
        # Under a negative deadband an equal value is a change, but a restart does not repeat the last value.
        negative = not self.restarts
        only = choose.event_filter(not creating) if wants_events else choose.data_filter(triggers, negative)
        size = choose.choice([1, 1, 2, 3, 3, 5, ORDINARY_QUEUE_LIMIT] + [0] * (not is_event))
        return ua.MonitoringParameters(handle, 0, only, size, choose.chance(0.6))

    def mode(self):
        return self.random.choices(list(Mode), [1, 4 if self.triggering else 1, 5])[0]

    async def step_create(self):
        times = self.random.choice([Times.Both] * 4 + list(Times))
        requests = {}
        for target in [self.random.target() for _ in self.random.some([None])]:
            self.last_item += 1
            parameters = self.parameters(self.last_item * HANDLES_PER_ITEM, target, times, creating=True)
            # With two faults in one item, either status would be right.
            has_no_fault = target.AttributeId == Attribute.Description and not parameters.Filter
            mode = 9 if has_no_fault and self.random.chance(0.3) else self.mode()
            requests[self.last_item] = ua.MonitoredItemCreateRequest(target, mode, parameters)
        await self.agree("create_items", list(requests.values()), times)
        for number, asked in requests.items():
            if number in self.ordinary.item_ids:
                self.items[number] = Item(asked.ItemToMonitor, asked.MonitoringMode, times, asked.RequestedParameters)
                self.items[number].note_settings()

    async def step_modify(self):
        number = self.any_item()
        if (item := self.items.get(number)) is None:
            await self.agree("modify_item", number, ua.MonitoringParameters(), Times.Both)
            return
        times = self.random.choice(list(Times)) if self.random.chance(0.15) else item.times
        handle = item.parameters.ClientHandle + self.random.chance(0.3)
        parameters = self.parameters(handle, item.target, item.times, creating=False)
        if self.triggering and not item.is_event:
            # Under a new filter a restart could sample both ends of a link.
            parameters.Filter = item.parameters.Filter
        results = await self.agree("modify_item", number, parameters, times)
        if not isinstance(results, str) and results[0].StatusCode.is_good():
            item.parameters = parameters
            item.note_settings()
            if times != item.times or item.modified_times is not None:
                item.modified_times = times

    async def step_limits(self):
        """Revised settings, on an item that never samples."""
        self.last_item += 1
        target = self.random.target()
        parameters = self.parameters(self.last_item * HANDLES_PER_ITEM, target, Times.Both, creating=True)
        parameters.SamplingInterval = self.random.choice([-1, 1, 25.5, 1e15])
        parameters.QueueSize = self.random.choice([0, 1, 101, 2**32 - 1])
        request = ua.MonitoredItemCreateRequest(target, Mode.Disabled, parameters)
        ordinary, durable = await self.both("create_items", [request], Times.Both)
        durable[0].RevisedQueueSize = min(durable[0].RevisedQueueSize, ORDINARY_QUEUE_LIMIT)
        if target.AttributeId == Attribute.EventNotifier:
            ordinary[0].RevisedSamplingInterval = 0
        self.case.assertEqual(ordinary, durable)
        await self.agree("delete_items", [self.last_item])

    def note_mode(self, numbers, mode):
        for item in filter(None, map(self.items.get, numbers)):
            item.mode = mode
            item.note_settings()

    async def step_mode(self):
        numbers, mode = self.some_items(1 if self.triggering else 3), self.mode()
        await self.agree("set_mode", numbers, mode)
        self.note_mode(numbers, mode)

    async def step_link(self):
        source = self.any_item()

        def can_link(number):
            one, other = self.items.get(source), self.items.get(number)
            if one is None or other is None:
                return True
            return one.target.NodeId != other.target.NodeId and not (one.is_event and other.is_event)

        add = list(filter(can_link, self.some_items(4)))
        remove = self.some_items() if self.random.chance(0.3) else []
        if add or remove or source in self.items:
            await self.agree("set_triggering", source, add, remove)
        if add and source in self.items:
            self.items[source].has_links = True

    async def step_delete(self):
        numbers = self.some_items(2)
        await self.agree("delete_items", numbers)
        for number in numbers:
            self.items.pop(number, None)

    async def step_modify_subscription(self):
        await self.agree("modify_subscription", self.random.subscription_settings())

    async def step_publishing(self):
        self.publishing = self.random.chance(0.6)
        await self.agree("set_publishing", self.publishing)

    async def step_drain(self):
        ordinary, durable = await self.both("drain", self.random.choice([0, 0, 2, 5]))
        for number in sorted(ordinary.keys() | durable.keys()):
            item = self.items[number]
            self.history.append(("  item", number, ordinary[number], durable[number]))
            self.case.assertEqual(*comparable(item, ordinary[number], durable[number]))
            self.seen["triggered" if item.mode == Mode.Sampling else "events" if item.is_event else "values"] += 1
            self.seen["overflows"] += durable[number] != without_marks(durable[number])
        for item in self.items.values():
            if self.publishing and item.mode != Mode.Sampling:
                item.has_only_sampled = item.has_discarded_newest = False
                item.note_settings()

    async def step_republish(self):
        await self.both("republish", self.random.choice([0, 1, 1, 2, 6]))

    async def step_resend(self):
        await self.agree("resend_data")

    async def step_list(self):
        await self.agree("monitored_items")

    async def step_diagnostics(self):
        await self.agree("diagnostics")


class Differential(Case):
    maxDiff = None

    async def compare(self, ordinary_server, durable_server, seeds, soak_seeds):
        chosen = os.environ.get("DURAQ_SEED")
        seen = Counter()
        for seed in [int(chosen)] if chosen else range(soak_seeds if "DURAQ_SOAK" in os.environ else seeds):
            run = Run(self, seed, ordinary_server, durable_server)
            try:
                await run.play()
            except Exception as failure:
                steps = [" ".join(map(brief, step)) for step in run.history[0 if chosen else -12 :]]
                failure.add_note("\n".join([f"DURAQ_SEED={seed} shows all steps. The ordinary side is first.", *steps]))
                raise
            seen += run.seen
        print(f"{self._testMethodName}: {dict(seen)}")
        if not chosen:
            self.assertGreater(min(seen[kind] for kind in ("values", "events", "triggered", "overflows")), 5)

    async def test_on_one_server(self):
        server = self.serve("HOST")
        await self.compare(server, server, seeds=20, soak_seeds=1000)

    async def test_across_restarts_against_a_server_without_duraq(self):
        await self.compare(self.serve("STOCK_HOST"), self.serve("HOST"), seeds=10, soak_seeds=400)
