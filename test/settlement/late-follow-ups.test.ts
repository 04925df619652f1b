import t from 'tap'
import {
  buildFollowUp,
  buildRequest,
  buildReversal,
  formatAmountField,
  startAcquirer,
} from '../acquirer/support.ts'
import { sendLateRequest, sendTrackedRequest, waitForReversalResponse } from '../support/late-request.ts'
import { addCommands } from './support.ts'

t.setTimeout(120_000)
t.jobs = 10

const voidFields = { 3: '020000' }
const buildAdjustmentFields = (amountMinor) => ({ 3: '020000', 4: formatAmountField(amountMinor) })

async function startTotalsScenario(t) {
  const scenario = addCommands(
    await startAcquirer(t, {
      issuer: { confirm: 'totals', quietMs: 0, reversalTimeoutMs: 30_000 },
      client: { deadlineMs: 30_000 },
    }),
  )
  const { bank, simulator, gateway } = scenario
  const readOperation = ({ id }) => gateway.store.queries.findById(id)
  const waitForResponse = (operation) => waitForReversalResponse(scenario, operation)
  const sendRequest = (message) => sendTrackedRequest(scenario, message)
  return Object.assign(scenario, {
    sendRequest,
    readOperation,
    waitForResponse,
    sendSale: (fields) => sendRequest(buildRequest(fields, '0200')),
    async sendLate(message) {
      const operation = await sendLateRequest(scenario, message)
      operation.post()
      return operation
    },
    async reverseWithLie(operation) {
      simulator.emit('lying-reversal')
      await bank.sendRequest(buildReversal(operation.message, { 3: operation.message.fields[3] }))
      await waitForResponse(operation)
    },
    /** Settles until `operations` are confirmed. None may be confirmed while it has a ledger amount. */
    async settleUntilConfirmed(t, operations) {
      const falselyConfirmed = []
      let states = []
      for (let batchCount = 0; batchCount < 6 && `${[...new Set(states)]}` !== 'REVERSADA'; batchCount++) {
        await scenario.settleInProcess()
        const stored = []
        for (const operation of operations) stored.push(await waitForResponse(operation))
        states = stored.map(({ reversal }) => reversal.state)
        for (const { kind, rrn, reversal } of stored)
          if (reversal.state === 'REVERSADA' && simulator.standing(rrn) > 0) falselyConfirmed.push(kind)
      }
      t.same(falselyConfirmed, [], 'no REVERSADA has an outstanding amount')
      t.same(new Set(states), new Set(['REVERSADA']))
    },
  })
}

const followUps = {
  capture: ['0100', { 25: '06' }],
  refund: ['0200', { 3: '200000' }],
  void: ['0200', voidFields],
  adjustment: ['0200', buildAdjustmentFields(140_000)],
}
for (const [name, [originalMti, fields]] of Object.entries(followUps)) {
  t.test(`a late ${name} is reversed again`, async (t) => {
    const scenario = await startTotalsScenario(t)
    const original = await scenario.sendRequest(buildRequest({ 25: fields[25] }, originalMti))
    const followUp = await scenario.sendLate(buildFollowUp(original.message, '0200', fields))
    t.notSame(scenario.listOutstandingAmounts(), [125_000, 0])
    await scenario.settleUntilConfirmed(t, [followUp])
    t.same(scenario.listOutstandingAmounts(), [125_000, 0])
  })
}

t.test('a late void does not offset a late sale of the same amount', async (t) => {
  const scenario = await startTotalsScenario(t)
  const sale = await scenario.sendSale()
  const lateVoid = await scenario.sendLate(buildFollowUp(sale.message, '0200', voidFields))
  const lateSale = await scenario.sendLate(buildRequest({}, '0200'))
  await scenario.settleUntilConfirmed(t, [lateVoid, lateSale])
  t.same(scenario.listOutstandingAmounts(), [125_000, 0, 0])
})

t.test('late adjustments in opposite directions do not offset each other', async (t) => {
  const scenario = await startTotalsScenario(t)
  const adjustments = []
  for (const amountMinor of [140_000, 110_000]) {
    const { message } = await scenario.sendSale()
    adjustments.push(
      await scenario.sendLate(buildFollowUp(message, '0200', buildAdjustmentFields(amountMinor))),
    )
  }
  await scenario.settleUntilConfirmed(t, adjustments)
  t.same(scenario.listOutstandingAmounts(), [125_000, 0, 125_000, 0])
})

t.test('a late void does not hide the failed reversal of its own sale', async (t) => {
  const scenario = await startTotalsScenario(t)
  const sale = await scenario.sendSale()
  const lateVoid = await scenario.sendLate(buildFollowUp(sale.message, '0200', voidFields))
  await scenario.reverseWithLie(sale)
  t.equal((await scenario.settleInProcess()).status, 'balanced')
  t.equal((await scenario.readOperation(sale)).state, 'APROBADA')
  await scenario.settleUntilConfirmed(t, [lateVoid, sale])
  t.same(scenario.listOutstandingAmounts(), [0, 0])
})

t.test('totals do not confirm the reversal of a capture that replaces a financial hold', async (t) => {
  const scenario = await startTotalsScenario(t)
  const hold = await scenario.sendSale({ 25: '06' })
  const capture = await scenario.sendLate(buildFollowUp(hold.message, '0200', { 25: '06' }))
  t.equal((await scenario.settleInProcess()).status, 'balanced')
  await scenario.waitForResponse(capture)
  t.same(scenario.listOutstandingAmounts(), [125_000, 0], 'the reversal was repeated')
  await scenario.settleInProcess()
  t.equal((await scenario.readOperation(capture)).state, 'INDETERMINADA')
})
