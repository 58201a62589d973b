import uvloop


def pytest_asyncio_loop_factories():
    """The adapters are tested on the loop that the daemon runs on."""
    return {"uvloop": uvloop.new_event_loop}
