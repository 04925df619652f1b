import { setTimeout } from 'node:timers/promises'
import { auditRun } from '../audit.ts'
import { createEnvironment } from '../environment.ts'
import { forEachConcurrently, runConcurrently, startLoad } from '../load.ts'
import {
  filterByOutcome,
  formatLatencies,
  formatOutcomes,
  formatSecondsSince,
  getPercentile,
} from '../report.ts'
import { throttleCpu } from '../throttle.ts'

const heapMb = 192
const maxResidentMb = 512
const issuerPerSecond = 100
/** Slows the gateway enough for clients on the same machine to overload it. */
const cpuFraction = 0.05
/** The client count is chosen so that each request queues this long, well past its deadline. */
const queueSeconds = 7
const maxClientCount = 8000
const maxIndeterminateFraction = 0.1

export default async function runScenario({ limit, ...options }, report) {
  if (limit !== 'cpu') await overloadIssuer(options, report)
  if (limit !== 'issuer') await overloadCpu(options, report)
}

async function overloadIssuer({ seed, seconds }, report) {
  await using environment = await createEnvironment({ seed, heapMb })
  await environment.issuer.runCommand('setLatency', { perSecond: issuerPerSecond })
  await environment.node.start()
  await openConnections(environment, 2000)
  const load = { limit: 'a slow issuer', capacityPerSecond: issuerPerSecond, seconds, clientCount: 2000 }
  const responses = await applyOverload(environment, load, report)
  const latenciesMs = filterByOutcome(responses, 'NO_ENVIADA').map(({ durationMs }) => durationMs)
  report.check('most payments are rejected as NO_ENVIADA', latenciesMs.length > responses.length / 2)
  report.check(
    'the median rejection takes under a fifth of the deadline',
    getPercentile(latenciesMs, 0.5) < environment.deadlineMs / 5,
  )
  await checkRecovery(environment, report)
}

/** At ten times capacity, shedding alone can use the whole CPU, so rejection latency is not checked. */
async function overloadCpu({ seed, seconds }, report) {
  await using environment = await createEnvironment({ seed, heapMb })
  await environment.node.start()
  // JIT warm-up: throughput is far lower before it.
  await forEachConcurrently(Array(5000), 64, () => environment.traffic.payOnce())
  const capacityPerSecond = await runThrottled(environment, () => measureRate(environment))
  const clientCount = Math.min(capacityPerSecond * queueSeconds, maxClientCount)
  await openConnections(environment, clientCount)
  const load = { limit: 'its own CPU', capacityPerSecond, seconds, clientCount }
  await runThrottled(environment, () => applyOverload(environment, load, report))
  await checkRecovery(environment, report)
}

async function runThrottled({ node }, task) {
  await using _ = throttleCpu(node.process, cpuFraction)
  return await task()
}

/**
 * Like a load balancer's pool. A busy process accepts slowly, so new connections would queue in the kernel,
 * where the gateway cannot measure the delay.
 */
const openConnections = ({ node }, countOutcome) => runConcurrently(countOutcome, () => node.getReadyStatus())

/** Returns approvals per second under closed-loop load. */
async function measureRate({ traffic }) {
  const startMs = performance.now()
  const responses = []
  await runConcurrently(64, async () => {
    while (performance.now() < startMs + 3000) responses.push(await traffic.payOnce())
  })
  return Math.round(filterByOutcome(responses, 'APROBADA').length / formatSecondsSince(startMs))
}

async function applyOverload({ traffic }, { limit, capacityPerSecond, seconds, clientCount }, report) {
  const startMs = performance.now()
  using load = startLoad({ perSecond: 10 * capacityPerSecond, maxInProgress: clientCount }, () =>
    traffic.payOnce(),
  )
  await setTimeout(seconds * 1000)
  const { results: responses, skippedCount } = await load.stop()
  const countOutcome = (outcome) => filterByOutcome(responses, outcome).length

  report.print(
    `limited by ${limit} to ${capacityPerSecond}/s, and offered ${10 * capacityPerSecond}/s for ${seconds} s:`,
  )
  report.print(
    `  ${formatOutcomes(responses)}, in ${formatSecondsSince(startMs)} s; ${skippedCount} found all ${clientCount} clients busy`,
  )
  report.print(
    `  NO_ENVIADA: ${formatLatencies(filterByOutcome(responses, 'NO_ENVIADA'))}; APROBADA: ${formatLatencies(filterByOutcome(responses, 'APROBADA'))}`,
  )
  const indeterminateCount =
    countOutcome('INDETERMINADA') + countOutcome('EN_VUELO') + countOutcome('no response')
  report.check(
    'few payments become indeterminate',
    indeterminateCount < responses.length * maxIndeterminateFraction,
  )
  report.check(
    'throughput stays above a quarter of capacity',
    countOutcome('APROBADA') > (capacityPerSecond * seconds) / 4,
  )
  return responses
}

async function checkRecovery(environment, report) {
  const { traffic, node } = environment
  const startMs = performance.now()
  const isRecovered = await report.checkBecomesTrue(
    'the gateway recovers automatically',
    async () => filterByOutcome(await runConcurrently(10, () => traffic.payOnce()), 'APROBADA').length === 10,
    { timeoutMs: 60_000 },
  )
  const { peak } = node.readMemoryMb()
  report.print(
    `  ${isRecovered ? 'approving' : 'still not approving'} ${formatSecondsSince(startMs)} s later; peak RSS ${peak} MB`,
  )
  report.check(`RSS stays under ${maxResidentMb} MB`, peak < maxResidentMb)
  await environment.issuer.runCommand('setLatency', {})
  report.print(`  ${(await auditRun(environment, report)).summary}`)
}
