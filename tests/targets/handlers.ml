(* Exception handlers, which only their addresses lead to. Each step makes 10 calls of each
   function, and risky raises in 5 of its own. *)

let[@inline never] risky i =
  if i land 1 = 0 then raise Exit;
  i

(* It would raise any other exception again. *)
let[@inline never] guard i = try risky i with Exit -> 0

let[@inline never] guard_all i = try risky i with _ -> 0

(* It also jumps through a table. *)
let[@inline never] guard_cases i =
  try
    match i mod 5 with
    | 0 -> risky i + 3
    | 1 -> risky i * 5
    | 2 -> risky i - 7
    | 3 -> risky i + 11
    | _ -> risky i * 13
  with Exit -> 0

let[@inline never] hand_on i = guard (i + 1)

let () =
  try
    while true do
      print_endline "ready";
      ignore (read_line ());
      let sum = ref 0 in
      for i = 1 to 10 do
        sum := !sum + guard_all i + guard_cases i + hand_on i
      done;
      Printf.printf "sum=%d\n" !sum
    done
  with End_of_file -> ()
