import { createLogger } from '../../app/create-logger.ts'
import { type Demo, startDemo } from '../../app/demo.ts'
import { demoPinRequest } from '../../app/demo-security.ts'
import { payment } from '../../json-facade/openapi/examples.ts'
import { waitForStopSignal } from '../signals.ts'
import { runTour } from './tour.ts'

export async function runDemo(options: { tour?: boolean; hsm?: boolean; port?: number }): Promise<void> {
  const stopSignal = waitForStopSignal()
  const trace = (line: string): void => {
    // Omit sign-ons and echo tests, which would outnumber the payments.
    if (!/ 08[01]0 /.test(line)) console.log(`  ${line}`)
  }
  await using demo = await startDemo({
    port: options.port,
    usesHsm: options.hsm,
    log: createLogger({ logLevel: 'warn' }),
    trace,
  })
  if (options.tour) return await runTour(demo)
  console.log(formatWelcome(demo))
  await stopSignal
}

function formatWelcome({ daemon, simulator, hsm, apiKey, login, configPath }: Demo): string {
  const { http, admin, acquirers } = daemon.addresses
  const simulatorUrl = `http://127.0.0.1:${simulator.httpPort}`
  const formatCurl = (path: string, key: string, body: object): string =>
    `curl -i ${http}${path} -H 'Authorization: Bearer ${apiKey}' -H 'Idempotency-Key: ${key}' -H 'Content-Type: application/json' -d '${JSON.stringify(body)}'`
  const hsmSteps =
    hsm &&
    `
A simulated payShield on port ${hsm.address.port} computes the issuer's MACs. Make it translate PIN 1234 from DUKPT to the issuer's key:

${formatCurl('/v1/iso', 'PED-2026-000125-v1', demoPinRequest)}

Make the issuer change that key. The same PIN block, with a new Idempotency-Key, is still approved.

curl -X POST ${simulatorUrl}/sim/key-changes
`
  return `Autorizador is running, with a simulated issuer. Ctrl-C stops it and deletes its data.

  Merchants' API     ${http}
  API reference      ${http}/docs
  Console            ${admin} (name ${login.name}, password ${login.password})
  Acquirers' socket  ${acquirers[0]?.address}
  Simulator          127.0.0.1:${simulator.port}, controlled at ${simulatorUrl}
  Configuration      ${configPath}

Make a payment. Repeat it, and you get the same response with no second charge:

${formatCurl('/v1/authorizations', 'PED-2026-000123-v1', payment)}

Make the issuer respond with 91 once, then pay with a new key: INDETERMINADA, and soon REVERSADA.

curl ${simulatorUrl}/sim/faults -d '{"fault":"91","applied":true}'
${hsmSteps ?? ''}
The issuer's requests and responses:
`
}
