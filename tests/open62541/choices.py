"""Random values, filters and requests for the differential test, over the nodes of workbench.hpp."""

import random
import struct
from datetime import UTC, datetime, timedelta

from asyncua import ua
from rig import field

Type = ua.VariantType
Trigger = ua.DataChangeTrigger
Attribute = ua.AttributeIds
VARIABLES = ("X", "Y", "Z", "Span")
SOURCES = ("Line", "Press")
EPOCH = datetime(2001, 1, 1, tzinfo=UTC)
# open62541 refuses to create an item on a variable that has one of the last two.
STATUSES = ("UncertainLastUsableValue", "BadNoCommunication", "GoodClamped", "BadNodeIdUnknown", "BadIndexRangeInvalid")


def element(operator, *operands):
    return ua.ContentFilterElement(operator, list(operands))


def literal(value, kind=None):
    return ua.LiteralOperand(ua.Variant(value, kind))


class Choices(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.seconds = 0
        self.events = 0

    def chance(self, share):
        return self.random() < share

    def some(self, options, most=3):
        """With repeats, and seldom none."""
        return self.choices(options, k=0 if self.chance(0.03) else self.randint(1, most))

    def variant(self, name):
        """Numbers lie close together, so that they repeat and fall within deadbands."""
        number = self.randint(0, 8)
        if name == "Span" or self.chance(0.9 if name == "X" else 0.3):
            return ua.Variant(number / 2)
        # The host's own structure: no optional field, a NodeId, and an empty ExtensionObject.
        link = ua.ExtensionObject(ua.NodeId(5001, 2), struct.pack("<IBB3x", 0, 0, number))
        return self.choice(
            [
                ua.Variant(),
                ua.Variant(float("nan")),
                ua.Variant(number, Type.Int16),
                ua.Variant(number > 4),
                ua.Variant("text" * number),
                ua.Variant([0.0, number / 2, 1.0]),
                ua.Variant([self.randint(0, 1) for _ in range(1 + number // 2)], Type.Int32),
                ua.Variant([[1, 2], [3, number]], Type.Int32),
                ua.Variant(["one", str(number)]),
                ua.Variant(ua.NodeId(number, 2)),
                ua.Variant(ua.Range(0, number), Type.ExtensionObject),
                ua.Variant(link, Type.ExtensionObject),
            ]
        )

    def value_write(self, name):
        self.seconds += self.chance(0.7)
        status = ua.StatusCode(getattr(ua.StatusCodes, self.choice(STATUSES) if self.chance(0.12) else "Good"))
        sample = ua.DataValue(self.variant(name), status, EPOCH + timedelta(seconds=self.seconds))
        return ua.WriteValue(ua.NodeId(name, 1), Attribute.Value, None, sample)

    def range_write(self, name):
        limits = ua.Variant() if self.chance(0.15) else ua.Variant(ua.Range(0, self.choice([5, 10, 50])))
        return ua.WriteValue(ua.NodeId(f"{name}.EURange", 1), Attribute.Value, None, ua.DataValue(limits))

    def description_write(self, name):
        text = ua.DataValue(ua.Variant(ua.LocalizedText(f"text {self.randint(0, 3)}")))
        return ua.WriteValue(ua.NodeId(name, 1), Attribute.Description, None, text)

    def event(self):
        self.events += 1
        return f"event {self.events}", self.choice([100, 500, 900])

    def target(self):
        """Some of them cannot be monitored."""
        if self.chance(0.25):
            return ua.ReadValueId(ua.NodeId(self.choice(SOURCES), 1), Attribute.EventNotifier)
        node = ua.NodeId(self.choice(VARIABLES), 1)
        if self.chance(0.75):
            return ua.ReadValueId(node, Attribute.Value)
        return self.choice(
            [
                ua.ReadValueId(node, Attribute.Value, self.choice(["1", "0:1", "1:9"])),
                ua.ReadValueId(node, Attribute.Value, self.choice(["1", "0:1", "1,1", "2:1", "x"])),
                ua.ReadValueId(node, Attribute.Value, None, ua.QualifiedName(self.choice(["Default Binary", "Other"]))),
                ua.ReadValueId(node, Attribute.Description),
                ua.ReadValueId(node, self.choice([Attribute.BrowseName, Attribute.DataType, Attribute.Executable, 99])),
                ua.ReadValueId(ua.NodeId("Nowhere", self.choice([1, 77])), Attribute.Value),
            ]
        )

    def data_filter(self, triggers, negative):
        if self.chance(0.35):
            return ua.ExtensionObject()
        deadband = self.choice([(0, 0), (0, 0), (1, 0), (1, 0.5), (1, 2), (2, 10), (2, 30)])
        if self.chance(0.08):
            deadband = self.choice([(1, -1 if negative else 0), (2, 101), (3, 1)])
        return ua.DataChangeFilter(self.choice(triggers), *deadband)

    def event_filter(self, well_formed):
        """EventType is always first, so that an overflow event can be told."""
        names = ["Message", "Severity", "SourceNode", "EventId", "Time"] + ["Unknown"] * self.chance(0.3)
        operator = ua.FilterOperator
        severe = element(operator.GreaterThan, field("Severity"), literal(self.choice([300, 700]), Type.UInt16))
        from_press = element(operator.Equals, field("SourceNode"), literal(ua.NodeId("Press", 1)))
        clauses = [
            [],
            [],
            [severe],
            [from_press],
            [element(operator.Not, ua.ElementOperand(1)), severe],
            [element(operator.Or, ua.ElementOperand(1), ua.ElementOperand(2)), severe, from_press],
            [element(operator.OfType, literal(ua.NodeId(ua.ObjectIds.BaseEventType)))],
            [element(operator.IsNull, field("Message"))],
        ]
        if not well_formed:
            clauses.append([element(operator.Equals, field("Severity"))])
        select = ["EventType", *self.sample(names, self.randint(1, 3))]
        return ua.EventFilter([field(name) for name in select], ua.ContentFilter(self.choice(clauses)))

    def subscription_settings(self):
        """The lifetime is far longer than any run, and a keep-alive is soon due."""
        return {
            "RequestedPublishingInterval": self.choice([-1, 0, 2, 2.5, 3, float("nan")]),
            "RequestedLifetimeCount": self.choice([900_000, 1_000_000]),
            "RequestedMaxKeepAliveCount": self.choice([0, 1, 1, 2]),
            "MaxNotificationsPerPublish": self.choice([0, 0, 1, 3, 7, 5000]),
            "Priority": self.choice([0, 7, 255]),
        }
