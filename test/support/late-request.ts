/** Sends `message` on the socket of an acquirer `scenario`, and resolves to its operation as reserved. */
export async function sendTrackedRequest(scenario, message) {
  const reservation = scenario.waitForReservation()
  await scenario.bank.sendRequest(message)
  return { ...(await reservation), message }
}

export const waitForReversalResponse = (scenario, { id }) =>
  scenario.waitForState(id, ({ reversal }) => reversal !== null && reversal.step !== 'reverse')

/** The gateway gets 91 for the 0200 `message`, and 25 for its reversal. The host posts it at the call of `post`. */
export async function sendLateRequest(scenario, message) {
  let post = () => {}
  scenario.simulator.script(({ mti, fields }, processRequest) => {
    if (mti !== '0200') return undefined
    post = processRequest
    return { mti: '0210', fields: { ...fields, 39: '91' } }
  })
  const operation = await sendTrackedRequest(scenario, message)
  await waitForReversalResponse(scenario, operation)
  scenario.simulator.script()
  return { ...operation, post }
}
