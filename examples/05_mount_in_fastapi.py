"""Mount the service in a FastAPI app of your own: python 05_mount_in_fastapi.py [PORT]

Clients then connect to ws://127.0.0.1:8000/roomsense, and the viewer is at the same path.
"""

import sys

import uvicorn
from fastapi import FastAPI

import roomsense

app = FastAPI()


@app.get("/")
def home():
    return {"viewer": "/roomsense/"}


# Without a `token`, it answers only clients on this machine.
app.mount("/roomsense", roomsense.create_app(model="sparse"))

if __name__ == "__main__":
    # Compressing a frame would take longer than labelling it.
    uvicorn.run(app, port=int(*sys.argv[1:] or [8000]), ws_per_message_deflate=False)
