/* Puts a local server at a distance. bench-delay PORT MILLISECONDS prints the port to use in its place. */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/proxy.h"
#include "tests/support/test_context.h"

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    struct proxy *proxy = proxy_start((int)strtol(arguments[1], NULL, 10));
    proxy_set_rule(proxy, (struct proxy_rule){.delay_ms = (int)strtol(arguments[2], NULL, 10)});
    printf("%d\n", proxy_get_port(proxy));
    if (fflush(stdout) == 0)
        pause();
    return 1;
}
