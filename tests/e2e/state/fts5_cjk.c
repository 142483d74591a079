/* A loadable "cjk_unicode61" for the tests: unicode61's words, with each run of CJK characters
 * cut into overlapping pieces of WIDTH characters. */
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT1

typedef int (*Emit)(void *, int, const char *, int, int, int);
typedef struct { void *context; Emit emit; } Receiver;
static fts5_tokenizer unicode61;

static const unsigned RANGES[][2] = {
    {0x1100, 0x11ff}, {0x3040, 0x30ff}, {0x3130, 0x318f}, {0x31f0, 0x31ff}, {0x3400, 0x4dbf},
    {0x4e00, 0x9fff}, {0xac00, 0xd7ff}, {0xf900, 0xfaff}, {0x20000, 0x2fa1f},
};

static int width_of(const char *at) {
    unsigned char lead = *at;
    return lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

static int is_cjk(const char *at) {
    int width = width_of(at);
    unsigned point = *at & (0x7f >> width);
    for (int i = 1; i < width; i++) point = point << 6 | (at[i] & 0x3f);
    for (unsigned i = 0; i < sizeof RANGES / sizeof *RANGES; i++)
        if (RANGES[i][0] <= point && point <= RANGES[i][1]) return 1;
    return 0;
}

static int split(void *data, int flags, const char *word, int length, int start, int end) {
    Receiver *to = data;
    for (int from = 0; from < length;) {
        int kind = is_cjk(word + from), stop = from, count = 0;
        while (stop < length && is_cjk(word + stop) == kind && (!kind || count++ < WIDTH))
            stop += width_of(word + stop);
        int code = to->emit(to->context, flags, word + from, stop - from, start, end);
        if (code) return code;
        int run_goes_on = kind && stop < length && is_cjk(word + stop);
        from = run_goes_on ? from + width_of(word + from) : stop;
    }
    return SQLITE_OK;
}

static int tokenize(Fts5Tokenizer *self, void *context, int flags, const char *text, int length,
                    Emit emit) {
    Receiver to = {context, emit};
    return unicode61.xTokenize(self, &to, flags, text, length, split);
}

int sqlite3_ftscjk_init(sqlite3 *db, char **error, const sqlite3_api_routines *routines) {
    SQLITE_EXTENSION_INIT2(routines);
    fts5_api *api = 0;
    sqlite3_stmt *query;
    void *context;
    if (sqlite3_prepare_v2(db, "SELECT fts5(?)", -1, &query, 0)) return SQLITE_ERROR;
    sqlite3_bind_pointer(query, 1, &api, "fts5_api_ptr", 0);
    sqlite3_step(query);
    sqlite3_finalize(query);
    api->xFindTokenizer(api, "unicode61", &context, &unicode61);
    fts5_tokenizer ours = {unicode61.xCreate, unicode61.xDelete, tokenize};
    return api->xCreateTokenizer(api, "cjk_unicode61", context, &ours, 0);
}
