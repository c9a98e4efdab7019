// SPDX-License-Identifier: MIT
// can send INTERFACE: a frame every 10 ms. can read INTERFACE|any: print one frame, or give up after a second.
#include <linux/can.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct pollfd bus = {.fd = socket(PF_CAN, SOCK_RAW, CAN_RAW), .events = POLLIN};
	struct can_frame frame = {.can_id = 0x123, .len = 5, .data = "orbit"};
	struct sockaddr_can address = {.can_family = AF_CAN};

	if (argc != 3)
		return 2;
	address.can_ifindex = (int)if_nametoindex(argv[2]);
	if ((!address.can_ifindex && strcmp(argv[2], "any") != 0) ||
	    bind(bus.fd, (struct sockaddr *)&address, sizeof(address))) {
		printf("no bus\n");
		return 1;
	}
	while (strcmp(argv[1], "send") == 0 && write(bus.fd, &frame, sizeof(frame)) > 0)
		usleep(10000);
	if (poll(&bus, 1, 1000) == 1 && read(bus.fd, &frame, sizeof(frame)) > 0)
		printf("%x %.*s\n", frame.can_id, frame.len, frame.data);
	else
		printf("silence\n");
	return 0;
}
