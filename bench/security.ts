import { BlockCipher } from '../src/crypto/block-cipher.ts'
import { DukptDeriver } from '../src/crypto/dukpt.ts'
import { encryptPin } from '../src/crypto/pin-block.ts'
import { loadDialect, type Message } from '../src/iso/index.ts'
import { HostSecurity } from '../src/issuer-sim/security.ts'
import { systemClock } from '../src/runtime/clock.ts'
import { BenchmarkEnvironment } from './environment.ts'
import {
  type BenchmarkOptions,
  compareRates,
  connectionCount,
  type Measurement,
  measureRate,
  withEmptyLedger,
} from './rates.ts'
import { createAuthorization, createSocketWorkers, type SocketWorkload } from './socket-load.ts'
import { authorizationFields } from './workloads.ts'

const macKey = '0123456789ABCDEFFEDCBA9876543210'
const pinKey = '89ABCDEF0123456776543210FEDCBA98'
const bdk = '4C4C4C4C4C4C4C4C2A2A2A2A2A2A2A2A'
const responsesPerVerification = 100
const terminalCount = 1000
const transactionsPerTerminal = 100

/** Consecutive transactions of each terminal, interleaved. */
function generatePinEntries(): { 52: string; 62: string }[] {
  using deriver = new DukptDeriver(new BlockCipher('tdes', Buffer.from(bdk, 'hex')))
  return Array.from({ length: terminalCount * transactionsPerTerminal }, (_, index) => {
    const terminalAndCounter = (index % terminalCount) * 2 ** 21 + Math.floor(index / terminalCount) + 1
    const ksn = `FFFF987654${terminalAndCounter.toString(16).padStart(10, '0')}`
    using cipher = deriver.deriveWorkingKey(ksn, 'pin')
    const block = encryptPin({ cipher, format: 0 }, Buffer.of(1, 2, 3, 4), authorizationFields[2])
    return { 52: block.toString('hex'), 62: ksn }
  })
}

/** The retail MAC is the usual one. Its single DES runs as `des-ede`, at a third of the speed. */
const macVariants = [
  { algorithm: 'iso9797-3', keyAlgorithm: 'tdes' },
  { algorithm: 'cmac', keyAlgorithm: 'aes' },
] as const

export async function benchSecurity(options: BenchmarkOptions): Promise<void> {
  const entries = generatePinEntries()
  for (const variant of macVariants) await compareWithPlainSocket(options, variant, entries)
}

async function compareWithPlainSocket(
  options: BenchmarkOptions,
  { algorithm, keyAlgorithm }: (typeof macVariants)[number],
  entries: readonly object[],
): Promise<void> {
  const mac = { algorithm, key: 'mac' }
  const hostMac = { algorithm, keyAlgorithm, key: macKey }
  await using plain = await BenchmarkEnvironment.start()
  await using secure = await BenchmarkEnvironment.start({
    security: {
      keys: { mac: [keyAlgorithm, macKey], pin: ['tdes', pinKey], bdk: ['tdes', bdk] },
      simulatorKeys: { mac: hostMac, pin: { key: pinKey } },
      issuer: { mac, pin: { key: 'pin' } },
      acquirer: { mac, pin: { key: 'bdk', ksnField: 62 } },
    },
  })
  const signer = new HostSecurity({ mac: hostMac }, loadDialect('iso87-ascii'), systemClock)
  let requestCount = 0
  const addPinAndMac = ({ mti, fields }: Message): Message =>
    signer.signMessage({ mti, fields: Object.assign(fields, entries[requestCount++ % entries.length]) })
  let responseCount = 0
  const verifyResponse = (response: Message, bytes: Buffer): boolean =>
    responseCount++ % responsesPerVerification !== 0 || signer.verifyMac(response, bytes) !== undefined
  await compareRates(options, {
    'raw socket authorizations': createPreparedMeasurement(plain),
    [`with ${algorithm} MACs and a DUKPT PIN`]: createPreparedMeasurement(
      secure,
      addPinAndMac,
      verifyResponse,
    ),
  })
}

/** The load generator shares the cores, so it encodes and signs its requests before the timed interval. */
function createPreparedMeasurement(
  environment: BenchmarkEnvironment,
  transformRequest?: (request: Message) => Message,
  verifyResponse: SocketWorkload['verifyResponse'] = () => true,
): Measurement {
  const port = environment.gateway.addresses.acquirers[0]?.port as number
  let perSecond = 10_000
  return withEmptyLedger(environment, async (seconds) => {
    const length = Math.ceil(perSecond * seconds * 1.5)
    const requests = Array.from({ length }, () => createAuthorization(transformRequest)).values()
    const workload = { takeRequest: () => requests.next().value, verifyResponse }
    perSecond = await measureRate(createSocketWorkers(port, connectionCount, workload), seconds)
    return perSecond
  })
}
