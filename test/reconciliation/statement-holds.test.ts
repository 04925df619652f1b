import t from 'tap'
import { getOperationId, startScenario } from '../support/scenario.ts'
import { buildCsv, isAwaitingStatement, reconcile } from './support.ts'

async function startWithHold(t) {
  const scenario = await startScenario(t, { issuer: { confirm: 'statement', quietMs: 0 } })
  const { shop, simulator } = scenario
  const hold = await shop.pay({ operacion: 'PREAUTORIZACION', monto: '100' })
  return {
    ...scenario,
    hold,
    increment: (monto) => shop.post(`/v1/authorizations/${getOperationId(hold)}/increments`, { monto }),
    reconcileSimulator: () => reconcile(scenario, simulator.statement(), { apply: true }),
    reconcileHoldRow: (amount) => reconcile(scenario, buildCsv(`${hold.body.rrn},${amount},928`)),
  }
}

t.test('the row of a hold shows its increments and partial reversals', async (t) => {
  const { shop, hold, increment, reconcileSimulator, reconcileHoldRow } = await startWithHold(t)
  await increment('50')
  t.same((await reconcileHoldRow('150.00')).differences, [])
  t.same((await reconcileHoldRow('100.00')).differences, [[hold.body.rrn, 'amended']])

  const [older, newer] = [await shop.reverse(hold, { monto: '30' }), await shop.reverse(hold, { monto: '5' })]
  t.hasStrict(await reconcileHoldRow('120.00'), { actions: ['reopen'] })
  t.hasStrict(await reconcileHoldRow('7.00'), { actions: [], waits: ['amended_row'] })
  await shop.capture(hold, { monto: '40', final: false })
  await shop.pay({ operacion: 'VERIFICACION', monto: undefined })
  const { differences, actions } = await reconcileSimulator()
  t.same([differences, actions], [[], ['confirm']])
  for (const reversal of [older, newer]) t.equal((await shop.get(reversal)).estado, 'REVERSADA')
  t.same((await reconcileSimulator()).differences, [])
})

for (const isCaptured of [false, true]) {
  t.test(`the row of its hold confirms the reversal of an increment; captured=${isCaptured}`, async (t) => {
    const { shop, simulator, hold, increment, waitForState, reconcileSimulator, reconcileHoldRow } =
      await startWithHold(t)
    simulator.emit('91', { applied: true })
    await waitForState(await increment('50'), isAwaitingStatement)
    t.same((await reconcileHoldRow('150.00')).actions, ['reopen'])
    if (isCaptured) t.equal((await shop.capture(hold)).body.monto.aprobado, '100.00')
    const { differences, actions } = await reconcileSimulator()
    t.same([differences, actions], [[], ['confirm']])
  })
}

t.test('a file that omits a capture does not show an increment of the same amount as posted', async (t) => {
  const { shop, simulator, hold, increment, waitForState, reconcileHoldRow } = await startWithHold(t)
  await shop.capture(hold, { monto: '25', final: false })
  simulator.emit('91')
  await waitForState(await increment('25'), isAwaitingStatement)
  t.same((await reconcileHoldRow('100.00')).actions, [])
})

t.test('a hold that is hidden by an outstanding capture is not confirmed as released', async (t) => {
  const scenario = await startWithHold(t)
  const { shop, simulator, hold, waitForState } = scenario
  simulator.emit('91', { applied: true })
  const capture = await waitForState(await shop.capture(hold), isAwaitingStatement)
  await shop.reverse(hold)
  const csv = buildCsv(`${hold.body.rrn},0.00,928`, `${capture.rrn},100.00,928`)
  t.same((await reconcile(scenario, csv)).actions, ['reopen'])
  t.same((await scenario.reconcileSimulator()).actions, ['confirm', 'confirm'])
})

for (const [name, captureBody, reversalBody, holdAmount, captureAmount] of [
  ['partial', { monto: '30', final: false }, { monto: '30' }, '70.00', '30.00'],
  ['full', {}, {}, '0.00', '100.00'],
]) {
  t.test(`a capture that is listed after its confirmed reversal confirms no ${name} reversal`, async (t) => {
    const scenario = await startWithHold(t)
    const { shop, simulator, hold, waitForState } = scenario
    simulator.emit('91', { applied: true })
    const capture = await waitForState(await shop.capture(hold, captureBody), isAwaitingStatement)
    t.same((await scenario.reconcileSimulator()).actions, ['confirm'])
    await shop.reverse(hold, reversalBody)
    const csv = buildCsv(`${hold.body.rrn},${holdAmount},928`, `${capture.rrn},${captureAmount},928`)
    t.hasStrict(await reconcile(scenario, csv), { waits: ['amendment_pending'] })
    t.same((await reconcile(scenario, csv)).actions, ['reopen'])
  })
}

t.test('the failed reversal of a partially approved increment is sent again', async (t) => {
  const { simulator, hold, increment, waitForState, reconcileSimulator } = await startWithHold(t)
  simulator.emit('partial')
  simulator.emit('lying-reversal')
  const { id } = await waitForState(await increment('50'), isAwaitingStatement)
  t.equal(simulator.standing(hold.body.rrn), 12_500)
  t.same((await reconcileSimulator()).actions, ['reopen'])
  await waitForState(id, isAwaitingStatement)
  t.same((await reconcileSimulator()).actions, ['confirm'])
  t.equal(simulator.standing(hold.body.rrn), 10_000)
})
