import t from 'tap'
import { startDaemon } from '../../src/app/daemon.ts'
import { systemClock } from '../../src/runtime/clock.ts'
import { silentLogger } from '../../src/runtime/logger.ts'
import { buildRequest, connectAcquirer, startAcquirer } from '../acquirer/support.ts'
import { createMerchant } from '../support/scenario.ts'
import { holdOperationCommits } from '../support/store.ts'

/** The scenario's own node, and an overloaded one that sheds every request. */
async function startTwoNodes(t) {
  const scenario = await startAcquirer(t)
  const clock = { ...systemClock, getUnreadMs: () => 3000 }
  const daemon = await startDaemon(scenario.config, { log: silentLogger, clock })
  t.teardown(() => daemon.stop())
  const overloaded = {
    shop: createMerchant(() => daemon.addresses.http, scenario.credentials.apiKey),
    bank: await connectAcquirer(t, daemon.addresses.acquirers[0].port),
  }
  return { scenario, overloaded }
}

t.test("an overloaded node replays another node's keys, and its 91 stops a copy there", async (t) => {
  const { scenario, overloaded } = await startTwoNodes(t)
  const key = 'a-key-of-the-other-node'
  const approved = await scenario.shop.pay({}, key)
  t.equal((await overloaded.shop.pay({}, key)).text, approved.text)

  const releaseRequests = scenario.holdRequests('0100')
  const [inFlight, reserved] = [buildRequest(), scenario.waitForReservation()]
  const first = scenario.bank.sendForCode(inFlight)
  await reserved
  const repeat = overloaded.bank.sendForCode(inFlight)
  const shed = buildRequest()
  t.equal(await overloaded.bank.sendForCode(shed), '91')
  releaseRequests()
  t.same([await first, await repeat], ['00', '00'])
  t.equal(await scenario.bank.sendForCode(shed), '91')
  t.same(scenario.listSentMtis(), ['0100', '0100'])
})

t.test('a copy that another node is reserving while a message is shed is reversed', async (t) => {
  const { scenario, overloaded } = await startTwoNodes(t)
  const { held, released } = holdOperationCommits(scenario.gateway.store)
  const message = buildRequest()
  const copy = scenario.bank.sendForCode(message)
  await held.promise
  t.equal(await overloaded.bank.sendForCode(message), '91')
  released.resolve()
  t.equal(await copy, '91')
  await scenario.waitForReversal()
  t.same(scenario.listOutstandingAmounts(), [0])
})
