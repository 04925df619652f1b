import t from 'tap'
import { replyTo } from '../../src/iso/message.ts'
import { signIn, startConsole } from '../console/support.ts'
import { waitUntil } from '../support/wait-until.ts'
import { buildRequest } from './scenario.ts'

const offlinePan = '5555555555554444'
const offlineCard = { credencial: { pan: offlinePan, vencimiento: '2812' } }
const unlimited = { count: Number.POSITIVE_INFINITY }
const payConcurrently = (shop, count, changes = {}) =>
  Promise.all(Array.from({ length: count }, () => shop.pay(changes)))
const collectStates = (responses) => [...new Set(responses.map(({ body }) => body.estado))]

/** The console's banner lists what `status` does. */
async function assertReported(t, scenario, condition, pattern) {
  const browser = await signIn(scenario.adminUrl, scenario.login)
  await waitUntil(
    `the console reports ${condition}`,
    async () => {
      const { problems } = await browser.json('/api/overview')
      return problems.some((problem) => pattern.test(problem))
    },
    { intervalMs: 100 },
  )
  const metrics = await (await fetch(`${scenario.adminUrl}/metrics`)).text()
  t.match(metrics, `autorizador_issuer_degraded{issuer="main",condition="${condition}"} 1`)
  t.ok(scenario.logs.some((line) => line.level === 'warn' && line.condition === condition))
}

t.test('a bank that responds 91 to payments and reversals stops no payment', async (t) => {
  const scenario = await startConsole(t, { issuer: { maxUnansweredReversals: 20 } })
  const { shop, simulator } = scenario
  simulator.emit('91', { pan: offlinePan, mti: ['0100', '0400'], ...unlimited })
  await payConcurrently(shop, 30, offlineCard)
  await assertReported(t, scenario, 'reversal_backlog', /30 reversals have no definite response/)
  await assertReported(t, scenario, 'payments_failing', /30 of the last 30 payments timed out or got/)
  t.same(collectStates(await payConcurrently(shop, 20)), ['APROBADA'])
  t.same(collectStates([await shop.pay(offlineCard)]), ['INDETERMINADA'])
})

t.test('a bank that does not respond stops only its own cards', async (t) => {
  const issuer = { maxUnansweredReversals: 20, reversalConcurrency: 8, reversalTimeoutMs: 1000 }
  const scenario = await startConsole(t, { issuer, client: { deadlineMs: 1000 } })
  const { shop, simulator } = scenario
  simulator.emit('silence', { pan: offlinePan, mti: ['0100', '0400'], ...unlimited })
  await payConcurrently(shop, 100, offlineCard)
  t.same(collectStates(await payConcurrently(shop, 20)), ['APROBADA'], 'through the circuit')
  await assertReported(t, scenario, 'reversals_failing', /reversal attempts timed out/)
  t.same(collectStates(await payConcurrently(shop, 20)), ['APROBADA'], 'through the backlog limit')
  t.match(await shop.pay(offlineCard), { status: 503, body: { mensaje: /saturado/ } })

  const approved = await shop.pay()
  simulator.emit('silence', { mti: '0400', pan: '4111111111111111' })
  await shop.reverse(approved)
  await scenario.waitForState(approved, 'REVERSADA')
  const firstAttemptCount = simulator.messages({ mti: '0400' }).length
  t.ok(firstAttemptCount < 100, `even a repeat overtakes the backlog, at ${firstAttemptCount} of 100`)
})

t.test('a first attempt does not wait for repeats that are timing out', async (t) => {
  const scenario = await startConsole(t, { issuer: { reversalConcurrency: 4 } })
  const { shop, simulator } = scenario
  simulator.emit('91', { count: 20 })
  simulator.emit('silence', { mti: '0400', ...unlimited })
  await payConcurrently(shop, 20)
  await simulator.receives({ mti: '0401', count: 4 })
  simulator.emit('91')
  t.match(await shop.pay(), { body: { estado: 'INDETERMINADA', reverso: { intentos: 1 } } })
})

t.test('a saturated link is reported with its busiest client', async (t) => {
  const scenario = await startConsole(t, { issuer: { maxInFlight: 5 }, client: { deadlineMs: 20_000 } })
  const release = scenario.holdRequests('0100')
  const responses = payConcurrently(scenario.shop, 6)
  await assertReported(t, scenario, 'saturated', /saturated.*most in flight: shop/)
  release()
  t.same(collectStates(await responses).sort(), ['APROBADA', 'NO_ENVIADA'])
})

t.test('at maxInFlight, payments are rejected and a reversal is sent', async (t) => {
  const scenario = await startConsole(t, {
    issuer: { maxInFlight: 1, reversalTimeoutMs: 20_000 },
    client: { deadlineMs: 20_000 },
  })
  const { shop, simulator } = scenario
  const approved = await shop.pay()
  const release = scenario.holdRequests('0100')
  const responses = [shop.pay(), shop.pay()]
  t.match(await Promise.race(responses), { status: 503, body: { mensaje: /saturado/ } })
  await shop.reverse(approved)
  t.equal(simulator.messages({ mti: '0400' }).length, 1)
  release()
  await Promise.all(responses)
})

t.test('high latency is reported', async (t) => {
  const scenario = await startConsole(t)
  scenario.simulator.emit('delay', { delayMs: 1300, ...unlimited })
  await payConcurrently(scenario.shop, 10)
  await assertReported(t, scenario, 'payments_slow', /latency was over half of the deadline/)
})

t.test('a flood of unmatched responses is reported', async (t) => {
  const scenario = await startConsole(t)
  const { unmatchedResponses } = scenario.gateway.issuers[0].link
  for (let stan = 1; stan <= 500; stan++)
    unmatchedResponses.handleResponse(replyTo(buildRequest(stan), { 39: '00' }), Buffer.alloc(0))
  await assertReported(t, scenario, 'unmatched_flood', /flood of unmatched responses/)
  t.match(await scenario.shop.pay(), { status: 200 })
})
