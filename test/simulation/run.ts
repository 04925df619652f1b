import { mkdtempDisposableSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ClientAdmin } from '../../src/clients/client-admin.ts'
import { stanCycleLength } from '../../src/domain/identifiers.ts'
import { optInEventTypes } from '../../src/domain/webhook-events.ts'
import { issuerDefaults } from '../../src/gateway/issuer.ts'
import { initialCounter } from '../../src/gateway/sequence-allocator.ts'
import { linkDefaults } from '../../src/link/settings.ts'
import { TemplateProfile } from '../../src/profiles/template-profile.ts'
import { Keyring } from '../../src/security/keyring.ts'
import type { Driver } from '../../src/store/driver.ts'
import { QueryExecutor } from '../../src/store/query-executor.ts'
import { holdExpiryQueue, recordTypes, shedExpiryQueue } from '../../src/store/record-types.ts'
import { SqliteDriver } from '../../src/store/sqlite/driver.ts'
import { Store } from '../../src/store/store.ts'
import { Acquirer } from './acquirer.ts'
import { auditRun } from './audit.ts'
import { subscriberName } from './audit-webhooks.ts'
import { Disk } from './disk.ts'
import { type RunOptions, SimulationEnvironment } from './environment.ts'
import { maxArrivalDelayMs, maxForwardStepMs } from './faults.ts'
import { InvariantChecker } from './invariant-checker.ts'
import { issuerPorts, startIssuer } from './issuers.ts'
import { Merchant } from './merchant.ts'
import { SimulatedNetwork } from './network.ts'
import { acquirerName, Node } from './node.ts'
import { SimulatedSecurity } from './security.ts'
import { StatementDelivery, statementQuietMs } from './statements.ts'
import { WebhookEndpoint } from './webhook.ts'
import { Workload } from './workload.ts'

const merchantName = subscriberName
export const keys = { fingerprint: '1'.repeat(64), encryptionKeys: ['2'.repeat(64)] }
/** 1, just before STAN wraparound, and just before RRNs start to use letters. */
const initialSequenceNumbers = [1, stanCycleLength - 2000, 100_000_000 - 2000]
const callerTimeoutMs = 600_000
const maxQuiescenceStepCount = 300
const monthMs = 30 * 86_400_000
/** Work that is due later than the sum of all clock skips counts as never completed. */
const maxClockSkipMs = 3_600_000

/** Runs one seed: the workload with faults, a fault-free period in which reversals complete, and the audit. */
export async function simulate(options: RunOptions) {
  const cpuUsageAtStart = process.cpuUsage()
  const environment = new SimulationEnvironment(options)
  const database = openInMemory(environment)
  const operations = await environment.timeline
    .runUntilSettled(runPhases(environment, database, options))
    .catch((error) => {
      environment.reportViolation('unexpected error', error.stack)
      return 0
    })
  await database.close()
  const { user, system } = process.cpuUsage(cpuUsageAtStart)
  const { faults, outcomes, violations, crashPointCount, timeline } = environment
  return {
    operations,
    faults,
    outcomes,
    violations,
    crashPointCount,
    cpuMs: Math.round((user + system) / 1000),
    simulatedMs: timeline.nowMs,
    digest: environment.getDigest(),
  }
}

/**
 * A simulated crash loses no commit, so a file would only add latency. The driver creates a file even for
 * ":memory:", hence the temporary directory.
 */
export function openInMemory(environment: SimulationEnvironment) {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'autorizador-simulation-'))
  const previousDirectory = process.cwd()
  process.chdir(directory.path)
  try {
    return new SqliteDriver(':memory:', environment.externalProcess)
  } finally {
    process.chdir(previousDirectory)
  }
}

async function runPhases(environment: SimulationEnvironment, database: Driver, options: RunOptions) {
  const { rng, timeline } = environment
  const keyring = new Keyring(keys)
  const store = new Store(database, environment.externalProcess)
  const admin = new ClientAdmin(store, keyring, 'simulation')
  const counter = {
    name: recordTypes.counter.name,
    value: { ...initialCounter, next: rng.pickItem(initialSequenceNumbers) },
  }
  await store.transact({}, () => ({ result: undefined, records: [counter] }))
  const clientSettings = {
    webhookUrl: 'https://webhooks.invalid/',
    deadlineMs: rng.pickItem([1000, 2500]),
    maxAmount: '4950',
    releasesExpiredHolds: true,
  }
  const { apiKey } = await admin.add(merchantName, { ...clientSettings, webhookEvents: optInEventTypes })
  await admin.add(acquirerName, clientSettings)

  const quietMs = environment.usesStatements
    ? statementQuietMs
    : rng.pickItem([2000, 10_000, issuerDefaults.quietMs])
  const network = new SimulatedNetwork(environment)
  const invariantChecker = new InvariantChecker(environment, quietMs)
  const webhookEndpoint = new WebhookEndpoint(environment)
  const ports = rng.nextBoolean(0.35) ? [9583, 9584] : [9583]
  const disk = new Disk(environment, database, invariantChecker, ports.length > 1)
  const security = rng.nextBoolean(0.4) ? new SimulatedSecurity(environment, keyring) : undefined
  await security?.importKeys(store, issuerPorts)
  const issuers = await Promise.all(
    issuerPorts.map((port) =>
      startIssuer(environment, network, invariantChecker, port, security?.simulatorOptions),
    ),
  )
  const nodeOptions = {
    environment,
    network,
    disk,
    keyring,
    webhookEndpoint,
    security,
    getIssuerSettings: createIssuerSettingsLoader(environment, security, quietMs),
  }
  const nodes = ports.map((port) => new Node(nodeOptions, port))
  const workload = new Workload(
    environment,
    new Merchant(environment, nodes, invariantChecker, apiKey),
    new Acquirer(environment, network, nodes, security?.terminal),
  )
  environment.countOutcome(`run on the ${environment.host.name} profile`)
  environment.countOutcome(nodes.length > 1 ? 'run with two nodes' : 'run with one node')

  await timeline.sleep(500)
  environment.areFaultsEnabled = true
  let statements: StatementDelivery | undefined
  if (environment.usesStatements) {
    const operatorStore = new Store(
      disk.bindToProcess(environment.externalProcess),
      environment.externalProcess,
    )
    statements = new StatementDelivery({ environment, store: operatorStore, keyring, issuers })
    invariantChecker.getOutstandingMinor = (rrn) => issuers[0].standing(rrn) + issuers[1].standing(rrn)
  }
  security?.injectFaults(issuers)
  injectTimedFaults(environment, { nodes, disk, network, admin })
  await workload.generateRequests(options.operations)
  await timeline.sleep(10_000)
  environment.areFaultsEnabled = false
  for (const issuer of issuers) issuer.clearFaults()

  const lateArrivals = timeline.sleep(options.crashAt === undefined ? maxArrivalDelayMs : 0)
  await Promise.all([
    lateArrivals,
    Promise.race([workload.waitForCompletion(), timeline.sleep(callerTimeoutMs)]),
  ])
  for (const { key } of workload.unfinished)
    environment.reportViolation('a caller never got a final response', key)
  await statements?.drain(() => waitForQuiescence(environment, database))
  await waitForQuiescence(environment, database)
  const rows = await new QueryExecutor(database).selectOperations('1 = 1', [])
  auditRun({ environment, requests: workload.requests, issuers, invariantChecker, webhookEndpoint, rows })
  return workload.requests.length
}

function createIssuerSettingsLoader(
  environment: SimulationEnvironment,
  security: SimulatedSecurity | undefined,
  quietMs: number,
) {
  const { rng } = environment
  const { settings, values, wire } = environment.host.resolved
  const link = {
    ...linkDefaults,
    matchFields: values.matchFields ?? linkDefaults.matchFields,
    wire,
    connections: rng.pickItem([1, 2, 4]),
    maxInFlight: rng.pickItem([40, 10_000, 10_000]),
  }
  const profile = new TemplateProfile(settings)
  const common = {
    ...issuerDefaults,
    confirm: environment.usesStatements ? 'statement' : 'inquiry',
    quietMs,
    profile,
    reversalConcurrency: rng.pickItem([8, issuerDefaults.reversalConcurrency]),
  }
  const bins = ['4', '5']
  return () => {
    if (environment.shouldInject('cards routed to the other issuer')) bins.reverse()
    return issuerPorts.map((port, index) => ({
      ...common,
      bins: [bins[index]],
      security: security?.getIssuerSettings(port),
      link: {
        ...link,
        networkManagement: profile.networkManagement,
        name: `issuer-${port}`,
        addresses: [{ host: 'issuer', port }],
      },
    }))
  }
}

/** Injects the faults that time triggers, rather than a message or a commit. */
async function injectTimedFaults(environment: SimulationEnvironment, { nodes, disk, network, admin }) {
  const { rng, timeline } = environment
  const pickFaultEndMs = () => timeline.nowMs + rng.nextInteger(100, 6000)
  while (environment.areFaultsEnabled) {
    const stepMs = rng.nextInteger(500, rng.pickItem([5000, 60_000]))
    const mayStep = environment.steppedForwardMs + stepMs <= maxForwardStepMs
    if (mayStep && environment.shouldInject('clock stepped forward')) environment.stepClock(stepMs)
    if (environment.shouldInject('clock stepped back')) environment.stepClock(-stepMs)
    if (
      !environment.faults.has('clock set back a month') &&
      environment.shouldInject('clock set back a month')
    ) {
      environment.stepClock(-monthMs)
    }
    if (environment.shouldInject('process frozen'))
      rng.pickItem(nodes).instance.frozenUntilMs = pickFaultEndMs()
    if (environment.shouldInject('graceful restart')) rng.pickItem(nodes).restart()
    if (environment.shouldInject('disk full')) disk.fullUntilMs = pickFaultEndMs()
    if (environment.shouldInject('store unreachable')) disk.unreachableUntilMs = pickFaultEndMs()
    if (environment.shouldInject('issuer unreachable'))
      network.partition(rng.pickItem(issuerPorts), rng.nextInteger(100, 15_000))
    if (environment.shouldInject('client suspended')) {
      const name = rng.pickItem([merchantName, acquirerName])
      await admin.suspend(name)
      timeline.setTimeout(rng.nextLogUniform(3000), () => admin.resume(name))
    }
    await timeline.sleep(rng.nextInteger(1, 2000))
  }
}

/** With no message in transit, the wall clock can skip to the next due time, such as a recheck in an hour. */
async function waitForQuiescence(environment: SimulationEnvironment, database: Driver) {
  // The due time of a shed message's digest is only the end of its retention.
  const dueTimes = `SELECT due_at FROM operations UNION ALL SELECT due_at FROM records WHERE queue <> '${shedExpiryQueue}'`
  for (let steps = 0; steps < maxQuiescenceStepCount; steps++) {
    await environment.timeline.sleep(1000)
    const [[lastDueAtMs]] = await database.query(`SELECT max(due_at) FROM (${dueTimes})`, [])
    if (lastDueAtMs === null) return
    // A hold expires at a stated time, which a clock that was set back is far behind.
    const [[otherCount]] = await database.query(
      `SELECT count(due_at) FROM (${dueTimes} AND queue <> '${holdExpiryQueue}')`,
      [],
    )
    // The release of an expired hold is retried for as long as its increment or capture awaits a statement.
    const [[pendingCount]] = await database.query('SELECT count(debt) FROM operations', [])
    if (otherCount === 0 && pendingCount > 0) return
    const skipMs = otherCount === 0 ? Infinity : maxClockSkipMs
    // The interval between skips exceeds the message timeout, or every lease would expire before its
    // response.
    if (steps % 4 === 0)
      environment.stepClock(Math.min(skipMs, Math.max(0, lastDueAtMs - environment.wallMs())))
  }
  environment.reportViolation(
    'never reached quiescence',
    `work is still due after ${maxQuiescenceStepCount} s`,
  )
}
