/* What load_module looks for. With --add-dynamic-module, nginx's build writes its own. */
#include "nginx/module.h"

ngx_module_t *ngx_modules[] = {&ngx_http_ackline_module, NULL};
char *ngx_module_names[] = {"ngx_http_ackline_module", NULL};
