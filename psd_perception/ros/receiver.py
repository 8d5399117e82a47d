"""Subscriptions that a thread of their own serves.

For each message, rclpy's executor goes over every timer, service and event of the node. At a camera's rate that takes
a fifth of a core, and holds the interpreter's lock against the pipeline.
"""

import threading
from collections.abc import Callable
from contextlib import suppress

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.exceptions import InvalidHandle
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

from psd_perception.ros.qos import OVERRIDABLE, best_effort

WAIT_NS = 200_000_000  # how long a thread may outlive its subscription


class _NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False  # nor its QoS events, through which Fast DDS would wake the executor for each message


def receive_serialised(
    node: Node, kind: type, topic: str, on_message: Callable[[bytes], None], depth: int = 1
) -> Subscription:
    """Calls back with each message's bytes, until the subscription or the node is destroyed."""
    subscription = node.create_subscription(
        kind,
        topic,
        on_message,
        best_effort(depth),
        callback_group=_NotForTheExecutor(),
        qos_overriding_options=OVERRIDABLE,
        raw=True,
    )
    # As in rclpy.wait_for_message: room for one subscription, and nothing else.
    waiting = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def serve() -> None:
        with suppress(InvalidHandle):
            while True:
                with subscription.handle:
                    waiting.clear_entities()
                    waiting.add_subscription(subscription.handle)
                    waiting.wait(WAIT_NS)
                    taken = subscription.handle.take_message(kind, True)
                if taken:
                    on_message(taken[0])

    # Not a daemon, which could be inside the middleware while Python takes that down.
    threading.Thread(target=serve, name=f"receiving {topic}", daemon=False).start()
    return subscription
