import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { basePath, type Params } from "../address";
import { queries, request } from "../api";
import { Input, valuesOf } from "../ui/fields";
import { Fault } from "../ui/layout";

export function SignIn({ hasLogin }: { hasLogin: boolean }): ReactNode {
  const signIn = useMutation({
    mutationFn: ({ role = "", password = "" }: Params) => request("POST", "session", { role, password }),
    onSuccess: () => queries.invalidateQueries({ queryKey: ["session"] }),
  });
  return (
    <main className="sign-in card stack">
      <img src={`${basePath}icon.svg`} alt="" width="32" height="32" />
      <h1>{hasLogin ? "Sign in" : "This console is private"}</h1>
      {hasLogin ? (
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            signIn.mutate(valuesOf(event.currentTarget));
          }}
        >
          <Input label="Database role" name="role" autoComplete="username" required />
          <Input label="Password" name="password" type="password" autoComplete="current-password" required />
          {signIn.error && <Fault error={signIn.error} />}
          <button type="submit" className="primary" disabled={signIn.isPending}>
            Sign in
          </button>
        </form>
      ) : (
        <p className="muted">
          Open the address that <code>wfctl console</code> has printed, with its token.
        </p>
      )}
    </main>
  );
}
