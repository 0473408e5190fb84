import {spawnSync} from 'node:child_process'
import {push, remove} from 'sfa'
import {label} from '../../support/artifacts.js'
import {seed} from '../extent.js'
import {Dice} from '../fuzz/dice.js'
import {BUILDS, builds} from './builds.js'

/** As in a container, the CLI is process 1 there. It dies with `unshare`. */
export const OWN_NAMESPACE = ['unshare', '-pf', '--mount-proc', '--kill-child']
export const noNamespaces =
  spawnSync('unshare', [...OWN_NAMESPACE.slice(1), 'true']).status !== 0 && 'PID namespaces need root'

const NAMES = ['app', 'docs', 'web/build']
/** Every crowd runs these in turn, so that even a small one has them all. */
const MIX = 'push pull pin push rm push gc pull push pin rm push pull push gc push'.split(' ')
/** Commands aim at the newest few versions, so that they meet. */
const TARGETS = 8

/**
 * Many CLI processes on one repository. `log` has an entry for each command: its `kind`, what it was about, and its
 * `outcome`, which is `ok`, `killed` or an error's code.
 */
export class Crowd {
  log = []
  mostAtOnce = 0
  #w
  #options
  #running = new Map()

  /** `spawnOptions(member)` are for that member's processes. With `killing`, one command in seven is doomed. */
  constructor(w, {size, spawnOptions = () => ({}), killing = false}) {
    this.#w = w
    this.#options = {size, spawnOptions, killing}
    this.builds = builds(w)
  }

  /** Gives the first commands something to aim at, and the first gc dead packs that the first pushes will reuse. */
  async prepare(repository) {
    for (let build = 0; build < TARGETS + 4; build++) {
      const entry = this.#enter({kind: 'push', build, name: NAMES[build % NAMES.length], expires: build % 4 === 3})
      const options = {name: entry.name, labels: {entry: String(entry.number)}, ttl: entry.expires ? 1 : undefined}
      const result = await push(repository, this.builds.source(build), options)
      Object.assign(entry, {outcome: 'ok', result})
      if (build >= 4) continue
      await remove(repository, label(result))
      this.#enter({kind: 'rm', target: entry, outcome: 'ok'})
    }
  }

  /** Each member runs `rounds` commands, one after another. */
  async run(rounds) {
    const first = this.log.length
    const live = async (_, member) => {
      for (let round = 0; round < rounds; round++) {
        const dice = new Dice(seed, first, member, round)
        await this.#command(MIX[(member + 5 * round) % MIX.length], member, dice)
      }
    }
    await Promise.all(Array.from({length: this.#options.size}, live))
  }

  /** By chance every command of one kind may fail, or every doomed one finish in time. More rounds make up for it. */
  async makeUpForLuck() {
    const has = (kind) => this.log.some((entry) => entry.args && entry.kind === kind && entry.outcome === 'ok')
    const hasKilled = () => !this.#options.killing || this.log.some(({outcome}) => outcome === 'killed')
    for (let extra = 0; extra < 5 && !(MIX.every(has) && hasKilled()); extra++) await this.run(1)
  }

  get running() {
    return [...this.#running.keys()]
  }

  /** Runs the command for a log entry, and records how it ended. */
  async perform(entry, args, {prefix, fuse = Infinity} = {}) {
    const {child, done} = this.#w.start([...args, '--json'], {...this.#options.spawnOptions(entry.member), prefix})
    this.#running.set(entry, {child, fuse})
    this.mostAtOnce = Math.max(this.mostAtOnce, this.#running.size)
    const {status, signal, json, stderr} = await done
    this.#running.delete(entry)
    // A result that was printed was acknowledged, even if the kill came just after.
    const ended = json?.error?.code ?? (json && (status === 0 || child.killed) ? 'ok' : undefined)
    const outcome = ended ?? (child.killed ? 'killed' : `exit ${status ?? signal}`)
    Object.assign(entry, {args, outcome, result: json, stderr})
    // Timed by the others' progress and not by a clock, kills fall in the midst of the work on any machine.
    if (!child.killed) for (const other of this.#running.values()) if (--other.fuse === 0) other.child.kill('SIGKILL')
  }

  #enter(fields) {
    this.log.push({number: this.log.length, ...fields})
    return this.log.at(-1)
  }

  #command(kind, member, dice) {
    const entry = this.#enter({kind, member, contained: member % 3 === 0 && !noNamespaces})
    const doomed = this.#options.killing && entry.number % 7 === 0
    return this.perform(entry, [kind, ...this.#choose(entry, dice)], {
      prefix: entry.contained ? OWN_NAMESPACE : [],
      fuse: doomed ? 1 + dice.below(this.#options.size * 0.6) : Infinity,
    })
  }

  #choose(entry, dice) {
    if (entry.kind === 'gc')
      return [...(dice.oneIn(3) ? ['--compact'] : []), ...(dice.oneIn(2) ? ['--aggressive'] : [])]
    if (entry.kind === 'push') {
      Object.assign(entry, {build: dice.below(BUILDS), name: dice.pick(NAMES), expires: dice.oneIn(4)})
      const ttl = entry.expires ? ['--ttl', '1s'] : []
      return [this.builds.source(entry.build), '--name', entry.name, '--label', `entry=${entry.number}`, ...ttl]
    }
    entry.target = dice.pick(this.log.filter(({kind, outcome}) => kind === 'push' && outcome === 'ok').slice(-TARGETS))
    const ref = dice.oneIn(3) ? entry.target.result.id : label(entry.target.result)
    if (entry.kind === 'pull') return [ref, (entry.destination = this.#w.path('pulled', String(entry.number)))]
    if (entry.kind === 'pin') return [ref, '--as', (entry.label = dice.oneIn(3) ? 'contested' : `keep-${entry.number}`)]
    return [ref]
  }
}
