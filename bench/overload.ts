import { BenchmarkEnvironment } from './environment.ts'
import { getMedian } from './load.ts'
import { type ConnectSender, runClosedLoop, runOpenLoop } from './open-loop.ts'
import { connectHttpSender, connectSocketSender } from './prebuilt-senders.ts'
import { type BenchmarkOptions, connectionCount } from './rates.ts'
import { printRow } from './report.ts'

/** The default of a client. */
const deadlineMs = 2500
const graceMs = 500
const largeInFlightCount = 3000
const httpPoolSize = 15_000
/** The overload lasts this many times `--seconds`, so that the queue's initial growth is a small part of it. */
const overloadDurationFactor = 4

interface OverloadCase {
  name: string
  loadFactor: number
  /** `maxInFlight` sizes the connection pool, if the interface needs one. */
  createConnector(environment: BenchmarkEnvironment, maxInFlight: number): ConnectSender
}

const socketCase: OverloadCase = {
  name: 'Socket',
  loadFactor: 2,
  createConnector: (environment) => (onResponse) =>
    connectSocketSender(environment.gateway.addresses.acquirers[0]?.port ?? 0, onResponse),
}

const httpCase: OverloadCase = {
  name: 'HTTP',
  loadFactor: 1.5,
  createConnector: (environment, maxInFlight) => (onResponse) =>
    connectHttpSender(environment, maxInFlight, onResponse),
}

export async function benchOverload(options: BenchmarkOptions): Promise<void> {
  for (const overloadCase of [socketCase, httpCase]) await measureOverload(overloadCase, options)
}

async function measureOverload(
  { name, loadFactor, createConnector }: OverloadCase,
  { seconds }: BenchmarkOptions,
): Promise<void> {
  await using environment = await BenchmarkEnvironment.start()
  const measureClosedLoop = async (inFlightCount: number) => {
    await environment.controlSimulator('reset')
    return runClosedLoop(createConnector(environment, inFlightCount), inFlightCount, seconds)
  }
  // The first run also warms the gateway up.
  const large = await measureClosedLoop(largeInFlightCount)
  const { perSecond: capacity, rejectionCount } = await measureClosedLoop(connectionCount)
  printRow(`${name}: capacity, ${connectionCount} in flight`, capacity, '/s')
  printRow(`  rejected at ${connectionCount} or 3,000 in flight`, rejectionCount + large.rejectionCount, '')

  await environment.controlSimulator('reset')
  const { sentCount, elapsedSeconds, approvalLatenciesMs, rejectionLatenciesMs } = await runOpenLoop(
    createConnector(environment, httpPoolSize),
    capacity * loadFactor,
    seconds * overloadDurationFactor,
  )
  const timelyPerSecond =
    approvalLatenciesMs.filter((latencyMs) => latencyMs <= deadlineMs).length / elapsedSeconds
  const promptCount = approvalLatenciesMs
    .concat(rejectionLatenciesMs)
    .filter((latencyMs) => latencyMs <= deadlineMs + graceMs).length
  printRow(`  timely approvals at ${loadFactor} × capacity`, timelyPerSecond, '/s', [
    timelyPerSecond / capacity,
    'capacity',
  ])
  printRow(`  responses within the deadline + ${graceMs} ms`, (100 * promptCount) / sentCount, '%')
  const indeterminateCount = await readIndeterminateCount(environment)
  printRow(
    '  indeterminate, of the operations sent',
    (100 * indeterminateCount) / (indeterminateCount + approvalLatenciesMs.length),
    '%',
  )
  printRow('  median approval', getMedian(approvalLatenciesMs), 'ms')
  printRow('  median rejection', getMedian(rejectionLatenciesMs), 'ms')
  printRow('  peak memory', environment.gateway.readPeakMemoryMb(), 'MB')
}

/** From the metrics, since an acquirer gets 91 for both an indeterminate and a shed message. */
async function readIndeterminateCount({ gateway }: BenchmarkEnvironment): Promise<number> {
  const metrics = await (await fetch(`${gateway.addresses.admin}/metrics`)).text()
  return metrics
    .matchAll(/^autorizador_operations_total\{.*result="INDETERMINADA".*\} (\d+)$/gm)
    .reduce((sum, [, count]) => sum + Number(count), 0)
}
