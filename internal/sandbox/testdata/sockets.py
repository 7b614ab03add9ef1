"""Uses the call's own sockets in the ways that programs do, from a process with two threads."""
import os, signal, socket, threading, time

threading.Thread(target=time.sleep, args=(600,), daemon=True).start()

for name in ("/tmp/own", "own", "../app/own2", "\0own"):
    server = socket.socket(socket.AF_UNIX)
    server.bind(name)
    server.listen()
    client = socket.socket(socket.AF_UNIX)
    client.connect(name)
    client.sendmsg([b"he", b"llo"])
    assert server.accept()[0].recv(9) == b"hello", name

receiver = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
receiver.bind("own-datagrams")
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"x", "own-datagrams")
assert receiver.recv(9) == b"x"

udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 0))
udp.sendmsg([b"y"], [], 0, udp.getsockname())
assert udp.recv(9) == b"y"

# A descriptor that is passed is the sender's own.
left, right = socket.socketpair()
read, write = os.pipe()
socket.send_fds(left, [b"z"], [write])
os.write(socket.recv_fds(right, 1, 1)[1][0], b"passed")
assert os.read(read, 9) == b"passed"

# A send that blocks holds up no other, and a signal does not repeat it.
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
data, got = os.urandom(3 << 20), bytearray()
def drain():
    while len(got) < len(data):
        udp.sendto(b"y", udp.getsockname())
        got.extend(right.recv(1 << 16))
reader = threading.Thread(target=drain)
reader.start()
sent = 0
while sent < len(data):
    sent += left.sendmsg([data[sent:]])
reader.join()
signal.setitimer(signal.ITIMER_REAL, 0)
assert got == data
