import t from 'tap'
import { transmissionTime } from '../../src/iso/message.ts'
import { startSimulator } from '../../src/issuer-sim/index.ts'
import { startScenario } from '../support/scenario.ts'

t.test('an unsent payment that is retried at another issuer is reversed at that issuer', async (t) => {
  const scenario = await startScenario(t)
  const { shop, config } = scenario
  const key = 'rerouted-0000000001'
  await scenario.daemon.stop()
  await scenario.simulator.stop()
  await scenario.start({ linked: false })
  t.match(await shop.pay({}, key), { body: { estado: 'NO_ENVIADA' } })

  await scenario.daemon.stop()
  const other = await startSimulator()
  t.teardown(() => other.stop())
  config.issuers = [{ ...config.issuers[0], name: 'other', port: other.port }]
  await scenario.start()
  other.emit('91', { applied: true })
  const retried = await shop.pay({}, key)

  t.match(await scenario.waitForState(retried, 'REVERSADA'), { issuer: 'other' })
  t.match(other.operations(), [{ rrn: retried.body.rrn, standingMinor: 0, timesReceived: 1 }])
})

t.test('retries that send nothing do not push DE7 into the future', async (t) => {
  const scenario = await startScenario(t)
  const { shop, gateway, simulator } = scenario
  const key = 'many-retries-000001'
  const [issuer] = gateway.issuers
  issuer.load.findExceededLimit = () => 'link_limit'
  for (let attemptCount = 0; attemptCount < 100; attemptCount++) await shop.pay({}, key)
  delete issuer.load.findExceededLimit

  const { body } = await shop.pay({}, key)
  const [{ fields, receivedAt }] = simulator.messages({ rrn: body.rrn })
  const lastSeconds = [0, 1, 2, 3].map((ago) => transmissionTime(Date.parse(receivedAt) - ago * 1000))
  t.equal(body.estado, 'APROBADA')
  t.ok(lastSeconds.includes(fields[7]), `DE7 ${fields[7]} arrived at ${receivedAt}`)
})

t.test('a reversal that first saw its payment at another issuer goes where the payment went', async (t) => {
  const scenario = await startScenario(t)
  const { shop, config, simulator } = scenario
  await scenario.daemon.stop()
  const other = await startSimulator()
  t.teardown(() => other.stop())
  config.issuers.push({ ...config.issuers[0], name: 'other', port: other.port, bins: ['5'] })
  await scenario.start()
  const paid = await shop.pay()

  const { queries } = scenario.gateway.store
  queries.findBySeq = async (seq) => {
    delete queries.findBySeq
    return { ...(await queries.findBySeq(seq)), issuer: 'other' }
  }
  await shop.reverse(paid)

  await scenario.waitForState(paid, 'REVERSADA')
  t.equal(simulator.standing(paid.body.rrn), 0)
  t.same(other.messages({ rrn: paid.body.rrn }), [])
})
