import asyncio

from webhook.kube.fair_queue import FairQueue


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


def test_a_newcomer_waits_for_one_turn_of_a_busy_namespace():
    async def scenario():
        turns, order, release = FairQueue(at_once=1), [], asyncio.Event()

        async def work(namespace, number):
            async with turns.take(namespace):
                order.append(f"{namespace}{number}")
                await release.wait()

        tasks = [asyncio.create_task(work("busy", number)) for number in range(4)]
        await settle()
        tasks += [asyncio.create_task(work("new", number)) for number in range(2)]
        await settle()
        release.set()
        await asyncio.gather(*tasks)
        return order

    assert asyncio.run(scenario()) == ["busy0", "new0", "busy1", "new1", "busy2", "busy3"]


def test_one_namespace_cannot_take_every_place_and_a_caller_that_leaves_frees_its_own():
    async def scenario():
        turns, running = FairQueue(at_once=3, share=lambda _: 2), []

        async def work(name):
            async with turns.take(name[0]):
                running.append(name)
                await asyncio.Event().wait()

        tasks = {name: asyncio.create_task(work(name)) for name in ("a0", "a1", "a2", "a3", "a4", "b0")}
        await settle()
        assert running == ["a0", "a1", "b0"]
        tasks["a2"].cancel()  # while it waits
        tasks["a0"].cancel()  # while it runs
        await asyncio.sleep(0)
        tasks["a3"].cancel()  # just as its turn has come
        await settle()
        assert running[3:] == ["a4"]

    asyncio.run(scenario())


def test_an_overloaded_namespace_is_served_newest_first(monkeypatch):
    monkeypatch.setattr("webhook.kube.fair_queue.OVERLOADED_SECONDS", -1)

    async def scenario():
        turns, order = FairQueue(at_once=1), []

        async def work(number):
            async with turns.take("busy"):
                order.append(number)
                await settle()

        await asyncio.gather(*map(work, range(4)))
        return order

    assert asyncio.run(scenario()) == [0, 3, 2, 1]
