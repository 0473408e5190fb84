// Fills in, for each Node process under Wine, what Windows does and Wine 8 does not.
const {readFileSync, statSync, truncateSync, writeFileSync} = require('node:fs')
const {Socket} = require('node:net')
const {join} = require('node:path')

// Wine refuses the socket options for TCP keep-alive, and libuv then fails the connection.
Socket.prototype.setKeepAlive = function () {
  return this
}

const REMAP_CHUNKS = 0x400_0000

/**
 * LMDB maps more of its file than there is yet, and commits the pages as it grows. Wine can do neither, so the file is
 * made that long, sparsely, and LMDB is told to map it a piece at a time.
 */
const withLongFile = (Env) =>
  class extends Env {
    open(options, flags, ownFlags) {
      const file = join(options.path, 'data.mdb')
      // LMDB writes a header only to an empty file. Letting it do so and then fail sometimes ends the process.
      if (statSync(file).size === 0) writeFileSync(file, readFileSync(process.env.EMPTY_LMDB), {flag: 'r+'})
      if (statSync(file).size < options.mapSize) truncateSync(file, options.mapSize)
      return super.open(options, flags | REMAP_CHUNKS, ownFlags)
    }
  }

const {dlopen} = process
process.dlopen = (module, ...rest) => {
  dlopen(module, ...rest)
  if (module.exports.Env) module.exports.Env = withLongFile(module.exports.Env)
}
