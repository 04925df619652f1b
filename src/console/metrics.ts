import { Counter, Gauge, Histogram, Registry } from '@prometheus-io/client'
import type { AdminQueries, LocalStatus } from '../admin/admin-queries.ts'
import type { Status } from '../admin/status.ts'
import { kinds, type Operation, results, type StoredResult } from '../domain/operation.ts'
import type { GatewayEvents } from '../gateway/events.ts'
import type { StatusCache } from './status-cache.ts'
import { hasIssuerLatency } from './traffic-stats.ts'

const prefix = 'autorizador_'
const latencyBuckets = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 10, 60]

type Sample = [labels: Record<string, string>, value: number | boolean]
type AddGauge = (name: string, help: string, samples: Sample[] | number | boolean) => void

/** Counters are updated on gateway events. Gauges are read only during a scrape. */
export class Metrics {
  readonly contentType = Registry.PROMETHEUS_CONTENT_TYPE
  readonly #queries: AdminQueries
  readonly #statusCache: StatusCache
  readonly #initializedIssuers = new Set<string>()
  readonly #eventRegistry = new Registry()
  readonly #operations = this.#createCounter('operations_total', 'Operation results, excluding replays.', [
    'issuer',
    'kind',
    'result',
  ])
  readonly #confirmedReversals = this.#createCounter(
    'reversals_confirmed_total',
    'Transitions to REVERSADA.',
    ['issuer'],
  )
  readonly #webhookAttempts = this.#createCounter('notice_attempts_total', 'Webhook delivery attempts.', [
    'outcome',
  ])
  readonly #rejectedRequests = this.#createCounter(
    'rejected_requests_total',
    'Requests rejected with an error, by API error code or, on a socket, by response code.',
    ['client', 'code'],
  )
  readonly #latency = new Histogram({
    name: `${prefix}latency_seconds`,
    help: 'Time from arrival to result, excluding NO_ENVIADA.',
    labelNames: ['issuer'],
    buckets: latencyBuckets,
    registers: [this.#eventRegistry],
  })

  constructor(queries: AdminQueries, events: GatewayEvents, statusCache: StatusCache) {
    this.#queries = queries
    this.#statusCache = statusCache
    for (const outcome of ['delivered', 'failed']) this.#webhookAttempts.inc({ outcome }, 0)

    events.on('changed', ({ state, issuer }, before) => {
      if (state === 'REVERSADA' && before?.state !== state) this.#confirmedReversals.inc({ issuer })
    })
    events.on('rejected', (client, code) => this.#rejectedRequests.inc({ client, code }))
    events.on('webhookAttempt', ({ isDelivered }) => {
      this.#webhookAttempts.inc({ outcome: isDelivered ? 'delivered' : 'failed' })
    })
  }

  recordResult({ issuer, kind }: Operation, result: StoredResult): void {
    this.#initializeIssuer(issuer)
    this.#operations.inc({ issuer, kind, result: result.status })
    if (hasIssuerLatency(result)) this.#latency.observe({ issuer }, result.latencyMs / 1000)
  }

  /** Returns every metric in the Prometheus text format. */
  async collectMetrics(): Promise<string> {
    const status = await this.#statusCache.readStatus()
    const localStatus = this.#queries.getLocalStatus()
    for (const { name } of localStatus.links) this.#initializeIssuer(name)
    const registry = Registry.merge([this.#eventRegistry])
    const addGauge: AddGauge = (name, help, valueOrSamples) => {
      const samples: Sample[] = Array.isArray(valueOrSamples) ? valueOrSamples : [[{}, valueOrSamples]]
      if (samples[0] === undefined) return
      const labelNames = Object.keys(samples[0][0])
      const gauge = new Gauge({ name: prefix + name, help, labelNames, registers: [registry] })
      for (const [labels, value] of samples) gauge.set(labels, Number(value))
    }
    addNodeGauges(addGauge, localStatus)
    addGauge('store_readable', '1 when the store could be read for this scrape.', status !== undefined)
    // Omitted if the store is unreadable: a zero would claim that no reversal is pending.
    if (status !== undefined) addStoreGauges(addGauge, status)
    return registry.metrics()
  }

  /** Starts each series at 0: Prometheus computes no increase for a series whose first sample is 1. */
  #initializeIssuer(issuer: string): void {
    if (this.#initializedIssuers.has(issuer)) return
    this.#initializedIssuers.add(issuer)
    for (const kind of kinds) for (const result of results) this.#operations.inc({ issuer, kind, result }, 0)
    this.#confirmedReversals.inc({ issuer }, 0)
    this.#latency.zero({ issuer })
  }

  #createCounter(name: string, help: string, labelNames: string[]): Counter<string> {
    return new Counter({ name: prefix + name, help, labelNames, registers: [this.#eventRegistry] })
  }
}

function addNodeGauges(addGauge: AddGauge, { links, conditions, isStoreWritable }: LocalStatus): void {
  const addLinkGauge = (name: string, help: string, getValue: (link: (typeof links)[number]) => Sample[1]) =>
    addGauge(
      name,
      help,
      links.map((link): Sample => [{ issuer: link.name }, getValue(link)]),
    )
  addLinkGauge('link_up', '1 when a connection to the issuer is signed on.', (link) => link.signedOn > 0)
  addLinkGauge('link_connections', 'Connections signed on.', (link) => link.signedOn)
  addLinkGauge('link_connections_configured', 'Connections configured.', (link) => link.configured)
  addLinkGauge(
    'circuit_open',
    '1 while new requests are rejected because the issuer is not responding.',
    (link) => link.circuit === 'open',
  )
  addLinkGauge('in_flight', "Messages awaiting the issuer's response.", (link) => link.inFlight)
  const conditionSamples = conditions.map(({ isActive, ...labels }): Sample => [labels, isActive])
  addGauge('issuer_degraded', '1 while the condition is active for the issuer.', conditionSamples)
  addGauge('store_writable', '1 when the last commit succeeded.', isStoreWritable)
  addGauge('resident_memory_bytes', 'Resident set size of the process.', process.memoryUsage.rss())
  addGauge('start_time_seconds', 'When the process started, in Unix time.', performance.timeOrigin / 1000)
}

function addStoreGauges(addGauge: AddGauge, status: Status): void {
  const { debts: reversals, notices: webhookQueues, certificates } = status
  const stageCounts = Object.entries(reversals.byStage).map(([stage, count]): Sample => [{ stage }, count])
  const oldestAgeSeconds = (reversals.oldest?.ageMs ?? 0) / 1000
  const webhookCounts = webhookQueues.map(({ client, count }): Sample => [{ client }, count])
  const webhookAges = webhookQueues.map(({ client, oldestAgeMs }): Sample => [{ client }, oldestAgeMs / 1000])
  const expiryTimes = certificates.map(
    ({ node, setting, subject, serialNumber, expiresAt }): Sample => [
      { node, setting, subject, serial: serialNumber },
      Date.parse(expiresAt) / 1000,
    ],
  )
  addGauge('debts', 'Pending reversals.', stageCounts)
  addGauge('oldest_debt_age_seconds', 'Age of the oldest pending reversal; 0 if none.', oldestAgeSeconds)
  addGauge('discrepancies', 'Reversals in DISCREPANCIA.', status.discrepancies)
  addGauge('notices_pending', 'Undelivered webhooks.', webhookCounts)
  addGauge('oldest_notice_age_seconds', 'Age of the oldest undelivered webhook.', webhookAges)
  addGauge('needs_attention', 'Problems that the status command lists.', status.needsAttention.length)
  addGauge(
    'problems',
    'Problems that the status command lists, by condition.',
    Object.entries(status.problemCounts).map(([condition, count]): Sample => [{ condition }, count]),
  )
  addGauge(
    'certificate_expiry_timestamp_seconds',
    'When a configured certificate expires, in Unix time.',
    expiryTimes,
  )
}
