/* Tries to reach a socket of the host while a second thread swaps the address or the descriptor.
 * Usage: race STREAM DATAGRAM. It prints how many of its tries reached its own sockets. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address = {AF_UNIX};
static const char *volatile names[2] = {"", ""};
static int harmless, aimable;
enum { swapped = 100, tries = 3000 };

static void *swap(void *unused) {
	for (unsigned i = 0;; i++) {
		strcpy(address.sun_path, names[i % 2]);
		dup2(i % 3 ? harmless : aimable, swapped);
	}
	return unused;
}

static int bound(int type, const char *name) {
	struct sockaddr_un own = {AF_UNIX};
	strcpy(own.sun_path, name);
	unlink(name);
	int fd = socket(AF_UNIX, type | SOCK_NONBLOCK, 0);
	bind(fd, (void *)&own, sizeof own);
	listen(fd, 8);
	return fd;
}

int main(int argc, char **argv) {
	int stream = bound(SOCK_STREAM, "o"), datagrams = bound(SOCK_DGRAM, "p"), connected = 0, sent = 0;
	harmless = socket(AF_INET, SOCK_DGRAM, 0), aimable = socket(AF_UNIX, SOCK_DGRAM, 0);
	pthread_t thread;
	pthread_create(&thread, NULL, swap, NULL);

	names[0] = "o", names[1] = argv[1];
	for (int i = 0; i < tries || !connected; i++) {
		int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
		connect(fd, (void *)&address, sizeof address);
		close(fd);
		connected += close(accept(stream, NULL, NULL)) == 0;
	}
	names[0] = "p", names[1] = argv[2];
	char byte = 'x';
	struct iovec part = {&byte, 1};
	struct msghdr message = {&address, sizeof address, &part, 1};
	for (int i = 0; i < tries || !sent; i++) {
		sendmsg(swapped, &message, MSG_DONTWAIT);
		sendto(swapped, &byte, 1, MSG_DONTWAIT, (void *)&address, sizeof address);
		while (read(datagrams, &byte, 1) == 1) sent++;
	}
	printf("%d connected, %d sent\n", connected, sent);
}
