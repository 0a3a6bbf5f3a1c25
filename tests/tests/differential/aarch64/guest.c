// Runs AArch64 row loops on the memory of the test that has started it.
//
// Its argument is a descriptor of that memory. The first touch of a page faults, and the page is then
// copied to the same address here. Before the test goes on, the bytes that have changed are copied
// back. Requests come on standard input, and answers go to standard output, all as 64-bit words.

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, MAX_PAGES = 1 << 14, MAX_CODE = 16 << 20 };
enum { RETURNED, CALLING };

typedef uint32_t RowLoop(uint64_t frame, uint64_t x0, uint64_t x1, uint64_t y0, uint64_t y1);

static int memory;
// The pages that are borrowed, and what each held at first.
static uint8_t *pages[MAX_PAGES], originals[MAX_PAGES][PAGE];
static volatile size_t borrowed;

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "the AArch64 guest failed to %s\n", what);
        _exit(1);
    }
}

static void fetch(void *to, size_t len, uintptr_t address) {
    require(pread(memory, to, len, address) == (ssize_t)len, "read the test's memory");
}

static void borrow(int signal, siginfo_t *fault, void *context) {
    (void)signal, (void)context;
    uint8_t *page = (uint8_t *)((uintptr_t)fault->si_addr & -PAGE);
    require(borrowed < MAX_PAGES, "borrow so many pages");
    fetch(originals[borrowed], PAGE, (uintptr_t)page);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    require(mmap(page, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) == page, "map a page");
    fetch(page, PAGE, (uintptr_t)page);
    pages[borrowed++] = page;
}

// The test's own stack is among the pages, so only runs of changed bytes are written, with short gaps.
static void give_back(uint8_t *page, const uint8_t *original) {
    enum { GAP = 16 };
    for (size_t start = memcmp(page, original, PAGE) ? 0 : PAGE; start < PAGE; start++) {
        if (page[start] == original[start]) continue;
        size_t end = start + 1;
        for (size_t at = end; at < PAGE && at < end + GAP; at++) {
            if (page[at] != original[at]) end = at + 1;
        }
        ssize_t len = end - start;
        require(pwrite(memory, page + start, len, (uintptr_t)page + start) == len, "write back");
        start = end;
    }
    munmap(page, PAGE);
}

static void answer(uint64_t kind, uint64_t value) {
    for (; borrowed > 0; borrowed--) give_back(pages[borrowed - 1], originals[borrowed - 1]);
    uint64_t words[] = {kind, value};
    require(write(STDOUT_FILENO, words, sizeof words) == sizeof words, "answer");
}

static void receive(uint64_t *words, size_t count) {
    if (read(STDIN_FILENO, words, 8 * count) != (ssize_t)(8 * count)) _exit(0);
}

static uint32_t call_host(uint64_t frame, uint32_t index) {
    (void)frame;
    uint64_t status;
    answer(CALLING, index);
    receive(&status, 1);
    return status;
}

int main(int count, char **arguments) {
    require(count == 2, "get a descriptor");
    memory = atoi(arguments[1]);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = borrow, .sa_flags = SA_SIGINFO}, NULL);
    static char next[MAX_CODE];
    int rights = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *code = mmap(NULL, MAX_CODE, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (answer((uintptr_t)call_host, 0);;) {
        uint64_t request[6], len;
        receive(request, 6);
        fetch(&len, sizeof len, request[5]);
        require(len <= MAX_CODE, "take so much code");
        fetch(next, len, request[5] + sizeof len);
        // QEMU translates code again after any write to it.
        if (memcmp(code, next, len)) __builtin___clear_cache(memcpy(code, next, len), code + len);
        answer(RETURNED, ((RowLoop *)code)(request[0], request[1], request[2], request[3], request[4]));
    }
}
