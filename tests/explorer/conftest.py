import socket
import threading

import pytest
import uvicorn

from slowwave.explorer.server import HOST, create_app


@pytest.fixture(scope="module")
def served():
    with socket.create_server((HOST, 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(), log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://{HOST}:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()
