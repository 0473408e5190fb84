import {Counter, Gauge, Histogram, Registry} from 'prom-client'
import type {RequestEntry} from './http/request-log.js'
import type {GcEntry} from './scheduled-gc.js'

const SECONDS = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300]

/** What `/metrics` reports. No label holds a name, a path or a token, so the number of series is bounded. */
export class Metrics {
  readonly registry = new Registry()
  readonly #requests = this.#counter(
    'sfa_http_requests_total',
    'Requests that have ended.',
    'route',
    'method',
    'status',
  )
  readonly #errors = this.#counter('sfa_http_errors_total', 'Requests that failed, whatever their status.', 'code')
  readonly #received = this.#counter('sfa_http_received_bytes_total', 'Bytes in the bodies of requests.')
  readonly #sent = this.#counter('sfa_http_sent_bytes_total', 'Bytes in replies.')
  readonly #seconds = new Histogram({
    name: 'sfa_http_request_duration_seconds',
    help: 'The time from the headers of a request to the end of its reply.',
    labelNames: ['route'],
    buckets: SECONDS,
    registers: [this.registry],
  })
  readonly #collections = this.#counter('sfa_gc_runs_total', 'Scheduled runs of gc.', 'result')
  readonly #freed = this.#counter('sfa_gc_freed_bytes_total', 'Bytes that those have freed.')
  #lastCollected = 0

  constructor() {
    this.gauge(
      'sfa_gc_last_success_timestamp_seconds',
      'When a scheduled gc last succeeded, or 0.',
      () => this.#lastCollected,
    )
    this.gauge('process_resident_memory_bytes', "The server's resident memory.", () => process.memoryUsage.rss())
    this.gauge('process_start_time_seconds', 'When the server started.', () => performance.timeOrigin / 1000)
  }

  /** Adds a figure that is read at each scrape. */
  gauge(name: string, help: string, read: () => number | Promise<number>): void {
    const gauge: Gauge = new Gauge({
      name,
      help,
      registers: [this.registry],
      collect: async () => gauge.set(await read()),
    })
  }

  count(entry: RequestEntry | GcEntry): void {
    if (entry.event === 'gc') {
      this.#collections.inc({result: entry.ok ? 'ok' : 'failed'})
      this.#freed.inc(entry.freedBytes)
      if (entry.ok) this.#lastCollected = Date.now() / 1000
      return
    }
    const route = entry.route ?? 'none'
    this.#requests.inc({route, method: entry.method, status: entry.status})
    this.#seconds.observe({route}, entry.ms / 1000)
    this.#received.inc(entry.received)
    this.#sent.inc(entry.sent)
    if (entry.error) this.#errors.inc({code: entry.error})
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({name, help, labelNames, registers: [this.registry]})
  }
}
